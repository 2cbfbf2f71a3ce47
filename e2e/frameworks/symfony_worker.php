<?php

// Runs a Symfony Messenger worker, wired as the framework bundle does it, until it is killed.
//
// Usage: php symfony_worker.php AMQP_URL json|php fail|reject|replay
//
//   fail    sends one message that fails four times and goes to the failure transport
//   reject  does the same with no failure transport, so that the broker dead-letters it to dlq.x
//   replay  handles what is in the failure transport, with max_retries: 0, and prints "handled" or "lost" for each

declare(strict_types=1);

use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\Messenger\Bridge\Amqp\Transport\AmqpTransport;
use Symfony\Component\Messenger\Bridge\Amqp\Transport\Connection;
use Symfony\Component\Messenger\Envelope;
use Symfony\Component\Messenger\Event\WorkerMessageFailedEvent;
use Symfony\Component\Messenger\EventListener\AddErrorDetailsStampListener;
use Symfony\Component\Messenger\EventListener\SendFailedMessageForRetryListener;
use Symfony\Component\Messenger\EventListener\SendFailedMessageToFailureTransportListener;
use Symfony\Component\Messenger\Handler\HandlersLocator;
use Symfony\Component\Messenger\MessageBus;
use Symfony\Component\Messenger\Middleware\FailedMessageProcessingMiddleware;
use Symfony\Component\Messenger\Middleware\HandleMessageMiddleware;
use Symfony\Component\Messenger\Middleware\RejectRedeliveredMessageMiddleware;
use Symfony\Component\Messenger\Retry\MultiplierRetryStrategy;
use Symfony\Component\Messenger\Transport\Serialization\PhpSerializer;
use Symfony\Component\Messenger\Transport\Serialization\Serializer;
use Symfony\Component\Messenger\Worker;
use Symfony\Component\Serializer\Encoder\JsonEncoder;
use Symfony\Component\Serializer\Normalizer\ArrayDenormalizer;
use Symfony\Component\Serializer\Normalizer\DateTimeNormalizer;
use Symfony\Component\Serializer\Normalizer\ObjectNormalizer;
use Symfony\Component\Serializer\Serializer as SymfonySerializer;
use Symfony\Contracts\Service\ServiceLocatorTrait;
use Symfony\Contracts\Service\ServiceProviderInterface;

foreach (['EventDispatcher', 'PropertyAccess', 'Serializer', 'Messenger', 'Messenger/Bridge/Amqp'] as $component) {
    require_once "Symfony/Component/$component/autoload.php";
}

final class Charge
{
    public int $cents = 100;
}

final class Locator implements ServiceProviderInterface
{
    use ServiceLocatorTrait;
}

/** @param array<string, string> $arguments */
function transport(string $url, string $format, string $queue, array $arguments = []): AmqpTransport
{
    $connection = Connection::fromDsn("$url/$queue", ['queues' => [$queue => ['arguments' => $arguments]]]);
    $connection->setup();

    $json = new SymfonySerializer([new DateTimeNormalizer(), new ArrayDenormalizer(), new ObjectNormalizer()], [new JsonEncoder()]);

    return new AmqpTransport($connection, 'json' === $format ? new Serializer($json) : new PhpSerializer());
}

[, $url, $format, $mode] = $argv;
$orders = transport($url, $format, 'orders', 'reject' === $mode ? ['x-dead-letter-exchange' => 'dlq.x'] : []);
$failed = transport($url, $format, 'failed');

$events = new EventDispatcher();
$events->addSubscriber(new AddErrorDetailsStampListener());
$events->addSubscriber(new SendFailedMessageForRetryListener(
    new Locator(['orders' => fn (): AmqpTransport => $orders, 'failed' => fn (): AmqpTransport => $failed]),
    new Locator([
        'orders' => fn (): MultiplierRetryStrategy => new MultiplierRetryStrategy(3, 10, 2),
        'failed' => fn (): MultiplierRetryStrategy => new MultiplierRetryStrategy(0),
    ]),
));
if ('reject' !== $mode) {
    $events->addSubscriber(new SendFailedMessageToFailureTransportListener(new Locator(['orders' => fn (): AmqpTransport => $failed])));
}
if ('replay' === $mode) {
    $events->addListener(WorkerMessageFailedEvent::class, fn (): int => print "lost\n");
}

$handler = function (Charge $charge) use ($mode): void {
    if ('replay' !== $mode) {
        throw new DomainException('declined');
    }
    echo "handled\n";
};
$bus = new MessageBus([
    new RejectRedeliveredMessageMiddleware(),
    new FailedMessageProcessingMiddleware(),
    new HandleMessageMiddleware(new HandlersLocator([Charge::class => [$handler]])),
]);

if ('replay' !== $mode) {
    $orders->send(new Envelope(new Charge()));
}
(new Worker('replay' === $mode ? ['failed' => $failed] : ['orders' => $orders], $bus, $events))->run(['sleep' => 20_000]);
