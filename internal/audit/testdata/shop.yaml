# Two work queues with one dead-letter exchange. The key "refund" is not bound to it.
apiVersion: rabbitmq.com/v1beta1
kind: Vhost
metadata:
  name: shop
spec:
  name: shop
  defaultQueueType: quorum
  rabbitmqClusterReference:
    name: main
---
apiVersion: rabbitmq.com/v1beta1
kind: Policy
metadata:
  name: dead-letters
spec:
  name: dead-letters
  vhost: shop
  pattern: '^(orders|refunds)$'
  applyTo: queues
  priority: 10
  definition:
    dead-letter-exchange: shop.dlx
    delivery-limit: 5
  rabbitmqClusterReference:
    name: main
---
apiVersion: rabbitmq.com/v1beta1
kind: Exchange
metadata:
  name: shop-dlx
spec:
  name: shop.dlx
  vhost: shop
  durable: true
  rabbitmqClusterReference:
    name: main
---
apiVersion: rabbitmq.com/v1beta1
kind: Queue
metadata:
  name: orders
spec:
  name: orders
  vhost: shop
  durable: true
  rabbitmqClusterReference:
    name: main
---
apiVersion: rabbitmq.com/v1beta1
kind: Queue
metadata:
  name: refunds
spec:
  name: refunds
  vhost: shop
  durable: true
  rabbitmqClusterReference:
    name: main
---
apiVersion: rabbitmq.com/v1beta1
kind: Queue
metadata:
  name: shop-dlq
spec:
  name: shop.dlq
  vhost: shop
  type: classic
  durable: true
  arguments:
    x-max-length: 100000
  rabbitmqClusterReference:
    name: main
---
apiVersion: rabbitmq.com/v1beta1
kind: Binding
metadata:
  name: refunds
spec:
  vhost: shop
  source: amq.direct
  routingKey: refund
  destination: refunds
  destinationType: queue
  rabbitmqClusterReference:
    name: main
---
apiVersion: rabbitmq.com/v1beta1
kind: Binding
metadata:
  name: shop-dlq
spec:
  vhost: shop
  source: shop.dlx
  routingKey: orders
  destination: shop.dlq
  destinationType: queue
  rabbitmqClusterReference:
    name: main
