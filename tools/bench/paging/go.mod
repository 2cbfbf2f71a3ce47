module github.com/dlx-exporter/dlx-exporter/tools/bench/paging

go 1.26.8

require (
	github.com/Azure/go-amqp v1.7.0
	github.com/dlx-exporter/dlx-exporter v0.0.0
	github.com/rabbitmq/amqp091-go v1.17.0
)

replace github.com/dlx-exporter/dlx-exporter => ../../../
