package status

// The reasons why a tap misses arrivals, or is not there.
const (
	NameTaken       Code = "name_taken"
	ExchangeType    Code = "exchange_type"
	DefaultExchange Code = "default_exchange"
	StaleBinding    Code = "stale_binding"
	MissingBinding  Code = "missing_binding"
	QueueFull       Code = "queue_full"
	DirectPublishes Code = "direct_publishes"
	OddBinding      Code = "odd_binding"
	UnsafePolicy    Code = "unsafe_policy"
	VHostLimit      Code = "vhost_limit"
	ClusterLimit    Code = "cluster_limit"
	Refused         Code = "refused"
	SelfLoop        Code = "self_loop"
	GaveWay         Code = "gave_way"
	TooFewReplicas  Code = "too_few_replicas"
	Disagrees       Code = "disagrees"
	Standby         Code = "standby"
)
