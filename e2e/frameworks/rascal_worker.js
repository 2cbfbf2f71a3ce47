// @ts-check
// Sends one message that fails four times, and consumes until it is killed.
//
// Usage: node rascal_worker.js AMQP_URL republish|forward|park|immediate
const { BrokerAsPromised, withDefaultConfig } = require('rascal');

const [url, strategy] = process.argv.slice(2);
const retries = 3;

/** @type {Record<string, import('rascal').Recovery[]>} */
const recoveries = {
  republish: [{ strategy: 'republish', attempts: retries }, { strategy: 'nack' }],
  forward: [{ strategy: 'forward', publication: 'later', attempts: retries }, { strategy: 'nack' }],
  park: [{ strategy: 'forward', publication: 'later', attempts: retries }, { strategy: 'forward', publication: 'park' }],
  immediate: [{ strategy: 'republish', attempts: retries }, { strategy: 'republish', immediateNack: true }],
};

/** @param {Record<string, string | number>} queueArguments */
const queue = (queueArguments) => ({ options: { arguments: queueArguments } });

/** @returns {Promise<void>} */
async function main() {
  const broker = await BrokerAsPromised.create(withDefaultConfig({
    vhosts: {
      shop: {
        connection: { url },
        queues: {
          orders: queue({ 'x-dead-letter-exchange': 'dlq.x' }),
          'orders.wait': queue({ 'x-message-ttl': 10, 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'orders' }),
        },
        exchanges: { later: { type: 'fanout' }, 'dlq.x': { type: 'fanout' } },
        bindings: ['later -> orders.wait'],
        publications: { now: { queue: 'orders' }, later: { exchange: 'later' }, park: { exchange: 'dlq.x' } },
        subscriptions: { orders: { queue: 'orders' } },
      },
    },
  }));
  const subscription = await broker.subscribe('orders');
  subscription.on('message', (_message, _content, settle) => settle(new Error('declined'), recoveries[strategy]));
  await broker.publish('now', 'order');
}

main();
