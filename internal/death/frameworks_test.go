package death

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"
)

const springWrapper = "org.springframework.amqp.rabbit.support.ListenerExecutionFailedException"

// frameworkCases also seeds FuzzExplain. An empty Reason stands for Application.
var frameworkCases = []struct {
	name, queue string
	headers     Table
	want        Cause
}{
	{
		"Spring AMQP counts retries", "errors",
		Table{"x-exception-stacktrace": "java.io.IOException: disk\n\tat a.B.c(B.java:1)", "retry-count": int64(2), "x-original-routingKey": "orders"},
		Cause{Count: 3, Exception: "java.io.IOException"},
	},
	{
		"Cloud Stream counts failures", "orders.billing.dlq",
		Table{"x-exception-message": "disk", "retry-count": int64(2)},
		Cause{Source: "orders.billing", SourceGuessed: true, Count: 2},
	},
	{
		"Spring wrapper", "orders.dlq",
		Table{"x-exception-stacktrace": springWrapper + ": threw\r\n\tat a.B.c(B.java:1)\r\nCaused by: com.shop.Missing\r\nCaused by: java.io.IOException: disk"},
		Cause{Source: "orders", SourceGuessed: true, Count: 1, Exception: "com.shop.Missing"},
	},
	{"Spring Integration's retry", "errors", Table{"x-exception-stacktrace": "org.springframework.core.retry.RetryException: exhausted\nCaused by: java.io.IOException: no"}, Cause{Count: 1, Exception: "java.io.IOException"}},
	{"Spring wrapper alone", "errors", Table{"x-exception-stacktrace": springWrapper + ": threw"}, Cause{Count: 1, Exception: springWrapper}},
	{"Spring void message", ".dlq", Table{"x-exception-message": nil}, Cause{Count: 1}},
	{"Spring forged", "errors", Table{"x-exception-stacktrace": "Ann: card declined", "retry-count": int64(-1)}, Cause{}},
	{"Spring count at the bound", "errors", Table{"x-exception-message": "", "retry-count": int64(MaxCount)}, Cause{}},

	{
		"MassTransit fault", "orders_error",
		Table{
			"MT-Reason": "fault", "MT-Fault-InputAddress": "rabbitmqs://ann:secret@mq:5671/eu%2Fwest/submit-order?temporary=true",
			"MT-Fault-RetryCount": int32(4), "MT-Fault-ExceptionType": "System.TimeoutException", "MT-Fault-Timestamp": "2025-03-14T10:20:30.5000000Z",
		},
		Cause{Source: "submit-order", Count: 5, Exception: "System.TimeoutException", Time: diedAt.Add(500 * time.Millisecond)},
	},
	{"MassTransit without an address", "orders_error", Table{"MT-Reason": "fault"}, Cause{Source: "orders", SourceGuessed: true, Count: 1}},
	{
		"MassTransit skipped after a replay", "orders_skipped",
		Table{"MT-Reason": "dead-letter", "MT-Fault-InputAddress": "rabbitmq://mq/old", "MT-Fault-ExceptionType": "System.Exception"},
		Cause{Source: "orders", SourceGuessed: true, Count: 1},
	},
	{"MassTransit address without a path", "errors", Table{"MT-Fault-InputAddress": "rabbitmq://ann:secret@mq"}, Cause{Count: 1}},
	{"MassTransit address without a scheme", "errors", Table{"MT-Fault-InputAddress": "ann:secret@mq"}, Cause{Count: 1}},
	{"MassTransit password with a slash", "errors", Table{"MT-Fault-InputAddress": "rabbitmq://ann:12/secret@mq"}, Cause{Count: 1}},
	{"MassTransit password with a query", "errors", Table{"MT-Fault-InputAddress": "rabbitmq://ann:12/sec?ret@mq/orders"}, Cause{Count: 1}},

	{
		"NServiceBus", "error",
		Table{
			"NServiceBus.FailedQ": "Sales", "NServiceBus.ExceptionInfo.ExceptionType": "System.Exception",
			"NServiceBus.TimeOfFailure": "2025-03-14 10:20:30:123456 Z",
		},
		Cause{Source: "Sales", Exception: "System.Exception", Time: diedAt.Add(123456 * time.Microsecond)},
	},
	{
		"NServiceBus forged", "error",
		Table{
			"NServiceBus.FailedQ": "amqp://ann:secret@mq/Sales", "NServiceBus.ExceptionInfo.ExceptionType": "card 4111 declined",
			"NServiceBus.TimeOfFailure": "9999-03-14 10:20:30:123456 Z",
		},
		Cause{},
	},
	{"marker of the wrong type", "error", Table{"NServiceBus.FailedQ": int32(1)}, Cause{Reason: Other}},

	{
		"Rebus takes the last attempt", "error",
		Table{
			"rbs2-source-queue": "orders",
			"rbs2-error-details": "2 unhandled exceptions: 03/14/2025 10:20:29 +00:00: System.TimeoutException: slow\r\n   at A.B()\r\n\r\n" +
				"03/14/2025 10:20:30 +00:00: Npgsql.PostgresException (0x80004005): 23505: duplicate\r\n   at A.B()",
		},
		Cause{Source: "orders", Count: 2, Exception: "Npgsql.PostgresException", Time: diedAt},
	},
	{
		"Rebus shortened", "error",
		Table{"rbs2-error-details": "5 unhandled exceptions: 03/14/2025 10:20:30 +00:00: System.TimeoutException: slow\n\n03/14/2025 10:20:31 +00:00: System.Tim"},
		Cause{Count: 5, Exception: "System.TimeoutException", Time: diedAt},
	},
	{
		"Rebus aggregate", "error",
		Table{"rbs2-error-details": "System.AggregateException: 5 unhandled exceptions (slow)\n ---> System.TimeoutException: slow"},
		Cause{Count: 5, Exception: "System.TimeoutException"},
	},
	{"Rebus free text", "error", Table{"rbs2-source-queue": "orders", "rbs2-error-details": "404 from Ann.Lee: gone"}, Cause{Source: "orders"}},

	{
		"Wolverine", "wolverine-dead-letter-queue",
		Table{"exception-type": "Shop.Missing", "original-destination": "rabbitmq://queue/eu/new%20orders?consumer=1", "attempts": "3", "failed-at": "1741947630250"},
		Cause{Source: "eu/new orders", Count: 3, Exception: "Shop.Missing", Time: diedAt.Add(250 * time.Millisecond)},
	},
	{
		"Wolverine destination that is no queue", "wolverine-dead-letter-queue",
		Table{"exception-type": "Shop.Missing", "original-destination": "rabbitmq://exchange/orders", "failed-at": "9223372036854775807"},
		Cause{Exception: "Shop.Missing"},
	},
	{"someone else's exception-type", "dlq", Table{"exception-type": "Shop.Missing"}, Cause{Reason: Other}},

	{
		"Sneakers", "mail-error",
		Table{"retry_info": `{"error":"slow","num_attempts":6,"failed_at":"2025-03-14T11:20:30+01:00","error_class":"Net::ReadTimeout"}`},
		Cause{Source: "mail", SourceGuessed: true, Count: 6, Exception: "Net::ReadTimeout", Time: diedAt},
	},
	{
		"Sneakers replayed", "failures",
		Table{"retry_info": `[{"error":"reject","num_attempts":4,"failed_at":7},["num_attempts",6]]`},
		Cause{Count: 4},
	},
	{"Sneakers broken JSON", "mail-error", Table{"retry_info": `{"num_attempts":`}, Cause{Reason: Other}},
	{"someone else's retry_info", "mail-error", Table{"retry_info": `{"left":2}`}, Cause{Reason: Other}},

	{"Watermill", "poison", Table{"topic_poisoned": "orders", "reason_poisoned": "Timeout"}, Cause{Source: "orders", SourceGuessed: true}},
	{"Watermill without a topic", "poison", Table{"reason_poisoned": "slow"}, Cause{}},

	{
		"Celery", "dlq",
		withHeaders(rejectedIn("tasks", 1), Table{"task": "charge", "id": "7", "retries": int32(3)}),
		Cause{Source: "tasks", Reason: Rejected, Count: 4, Time: diedAt},
	},
	{
		"Celery in the broker's retry loop", "dlq",
		withHeaders(rejectedIn("tasks", 5), Table{"task": "charge", "id": "7", "retries": int32(1)}),
		Cause{Source: "tasks", Reason: Rejected, Count: 5, Time: diedAt},
	},
	{"Celery task that never died", "dlq", Table{"task": "charge", "id": "7", "retries": int32(3)}, Cause{Reason: None}},
	{
		"someone else's retries", "dlq",
		withHeaders(rejectedIn("tasks", 1), Table{"retries": int32(3)}),
		Cause{Source: "tasks", Reason: Rejected, Count: 1, Time: diedAt},
	},

	{
		"Rascal republished, forwarded, then rejected", "dlq",
		withHeaders(rejectedIn("orders", 1), rascalHeader(Table{"republished": int8(2), "forwarded": int8(1)})),
		Cause{Source: "orders", Reason: Rejected, Count: 4, Time: diedAt},
	},
	{
		"Rascal's attempts in another queue", "dlq",
		withHeaders(rejectedIn("mail", 1), rascalHeader(Table{"forwarded": int8(3)})),
		Cause{Source: "mail", Reason: Rejected, Count: 1, Time: diedAt},
	},
	{
		"Rascal's immediate nack erases the count", "dlq",
		withHeaders(rejectedIn("orders", 1), rascalHeader(Table{"immediateNack": true})),
		Cause{Source: "orders", Time: diedAt},
	},
	{"Rascal forwarded to the queue", "parked", rascalHeader(Table{"republished": int8(3), "forwarded": int8(1)}), Cause{Source: "orders", Count: 4}},
	{
		"Rascal forwarded to the queue after waiting", "parked",
		withHeaders(xDeathOf(deathEntry("wait", "expired", 1)), rascalHeader(Table{"forwarded": int8(4)})),
		Cause{Source: "orders", Count: 4},
	},
	{
		"Rascal's message expired in its own queue", "dlq",
		withHeaders(xDeathOf(deathEntry("orders", "expired", 1)), rascalHeader(Table{"forwarded": int8(1)})),
		Cause{Source: "orders", Reason: Expired, Count: 2, Time: diedAt},
	},
	{"Rascal forged", "dlq", rascalHeader(Table{"forwarded": "many"}), Cause{Reason: None}},
	{"Rascal counts at the bound", "dlq", rascalHeader(Table{"republished": MaxCount, "forwarded": MaxCount}), Cause{Source: "orders", Count: MaxCount}},

	{"Dramatiq", "orders.XQ", rejectedIn("orders", 1), Cause{Source: "orders", Time: diedAt}},
	{"Dramatiq from its delay queue", "orders.XQ", rejectedIn("orders.DQ", 1), Cause{Source: "orders.DQ", Time: diedAt}},
	{"Dramatiq's queue overflowed", "orders.XQ", xDeathOf(deathEntry("orders", "maxlen", 1)), Cause{Source: "orders", Reason: MaxLen, Count: 1, Time: diedAt}},
	{"someone else's XQ", "all.XQ", rejectedIn("orders", 1), Cause{Source: "orders", Reason: Rejected, Count: 1, Time: diedAt}},

	{"Symfony, PHP serializer", "failed", symfonyWaited("delay_shop_new_orders_4000_retry"), Cause{Source: "new_orders", SourceGuessed: true}},
	{"Symfony names both alike", "failed", symfonyWaited("delay_async_low_async_low_4000_retry"), Cause{Source: "async_low", SourceGuessed: true}},
	{"Symfony delayed, with no key", "failed", symfonyWaited("delay_messages__500_delay"), Cause{Source: "messages", SourceGuessed: true}},
	{"Symfony retried in the failure transport", "failed", symfonyWaited("delay_failed_failed_1000_retry"), Cause{}},
	{
		"someone else's delay queue", "dlq", xDeathOf(deathEntry("delay_shop_orders_4000_retry", "expired", 1)),
		Cause{Source: "delay_shop_orders_4000_retry", Reason: Expired, Count: 1, Time: diedAt},
	},
	{"Symfony with no retry", "failed", symfonyStamps(0), Cause{Source: "async", SourceGuessed: true, Count: 1, Exception: `App\Declined`, Time: diedAt}},
	{
		"Symfony failed again in the failure transport", "failed",
		withHeaders(symfonyWaited("delay_failed_failed_2000_retry"), symfonyStamps(1, 2, 3, 0, 1, 2)),
		Cause{Source: "async", SourceGuessed: true, Count: 6, Exception: `App\Declined`, Time: diedAt},
	},
	{"Symfony's history is cut", "failed", symfonyStamps(1, 19, 20, 0), Cause{Source: "async", SourceGuessed: true, Count: 21, Exception: `App\Declined`, Time: diedAt}},
	{
		"Symfony with no failure transport", "dlq",
		withHeaders(rejectedIn("orders", 1), Table{symfonyRetries: `[{"retryCount":1},{"retryCount":2}]`}),
		Cause{Source: "orders", Reason: Rejected, Count: 3, Time: diedAt},
	},
	{"Symfony forged", "failed", Table{symfonyFailed: "<xml/>", symfonyRetries: `[{"retryCount":-3}]`, symfonyErrors: `[{"exceptionClass":"card declined"}]`}, Cause{}},
	{
		"Symfony, JSON serializer", "failed",
		withHeaders(symfonyWaited("delay_shop_orders_4000_retry"), symfonyStamps(1, 2, 3, 0)),
		Cause{Source: "orders", SourceGuessed: true, Count: 4, Exception: `App\Declined`, Time: diedAt},
	},
}

func withHeaders(headers, more Table) Table {
	maps.Copy(headers, more)
	return headers
}

func rejectedIn(queue string, count int64) Table {
	return xDeathOf(deathEntry(queue, "rejected", count))
}

func rascalHeader(recovery Table) Table {
	return Table{"rascal": Table{"originalQueue": "orders", "recovery": Table{"orders": recovery}}}
}

func symfonyWaited(queue string) Table {
	return xDeathOf(withHeader(deathEntry(queue, "expired", 1), "exchange", "delays"))
}

func symfonyStamps(retryCounts ...int) Table {
	var stamps []string
	for _, n := range retryCounts {
		stamps = append(stamps, fmt.Sprintf(`{"retryCount":%d,"redeliveredAt":"2025-03-14T11:20:30+01:00"}`, n))
	}
	return Table{
		symfonyFailed:  `[{"originalReceiverName":"async"}]`,
		symfonyRetries: "[" + strings.Join(stamps, ",") + "]",
		symfonyErrors:  `[{"exceptionClass":"RuntimeException"},{"exceptionClass":"App\\Declined","exceptionCode":0}]`,
	}
}

func TestExplainFrameworks(t *testing.T) {
	for _, tt := range frameworkCases {
		t.Run(tt.name, func(t *testing.T) {
			want := tt.want
			if want.Reason == "" {
				want.Reason = Application
			}
			assertCause(t, want, Explain(tt.headers, tt.queue, "", time.Now()))

			asBytes := Table{}
			for name, value := range tt.headers {
				if text, ok := value.(string); ok {
					value = []byte(text)
				}
				asBytes[name] = value
			}
			assertCause(t, want, Explain(asBytes, tt.queue, "", time.Now()))
		})
	}
}
