package death

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

const someTrace = "7c1e90d2a4b35f68812ac0de55f3b901"

func TestTraceIDs(t *testing.T) {
	const span, other = "-51aa09be77c3d412-01", "99999999999999999999999999999999"
	for _, c := range []struct {
		headers Table
		want    string
	}{
		{Table{"traceparent": "00-" + someTrace + span}, someTrace},
		{Table{"TraceParent": []byte("00-" + strings.ToUpper(someTrace) + span)}, someTrace},
		{Table{"traceparent": "01-" + someTrace + span + "-more"}, someTrace},
		{Table{"MT-Activity-Id": "00-" + someTrace + span}, someTrace},
		{Table{"b3": someTrace + span}, someTrace},
		{Table{"b3": someTrace[:16] + span}, someTrace[:16]},
		{Table{"x-b3-traceid": someTrace}, someTrace},
		{Table{"traceparent": "00-" + someTrace + span, "b3": other + span}, someTrace},
		{Table{"traceparent": "junk", "X-B3-TraceId": someTrace}, someTrace},
		{Table{"traceparent": "ff-" + someTrace + span}, ""},
		{Table{"traceparent": "00-" + someTrace}, ""},
		{Table{"traceparent": "00-" + strings.Repeat("0", 32) + span}, ""},
		{Table{"traceparent": "00-7c1e90d2a4b35f6<812ac0de55f3b901" + span}, ""},
		{Table{"traceparent": 7, "b3": "1", "X-B3-TraceId": nil}, ""},
	} {
		if got := traceID(c.headers); got != c.want {
			t.Errorf("%v: got %q, want %q", c.headers, got, c.want)
		}
	}
}

func TestDetailsHoldOnlyWhatIsNamed(t *testing.T) {
	message := &Message{
		MessageID: "m-1", CorrelationID: "c-1", Type: "OrderPlaced", AppID: "shop",
		Body: []byte("secret"), Exchange: "secret",
		Headers: Table{
			"traceparent": "00-" + someTrace + "-51aa09be77c3d412-01", "tracestate": "secret", "unnamed": "secret",
			"x-exception-message": "secret", "nested": Table{"key": "secret"}, "list": []any{"secret"},
			"tenant": "acme", "shard": int16(-4), "price": Decimal{Scale: 2, Value: 1250}, "raw": []byte{0xff, 1},
			"at": time.Unix(1_700_000_000, 0), "big": 1e9,
		},
	}
	reading := Reading{Details: true, Headers: []string{"tenant", "shard", "price", "raw", "at", "big", "nested", "list", "x-exception-message", "missing"}}
	letter := reading.Read(message)
	want := &Details{MessageID: "m-1", CorrelationID: "c-1", Type: "OrderPlaced", AppID: "shop", TraceID: someTrace, Headers: map[string]string{
		"tenant": "acme", "shard": "-4", "price": "12.50", "raw": "ff01", "at": "2023-11-14T22:13:20Z", "big": "1000000000",
	}}
	if !reflect.DeepEqual(letter.Details, want) {
		t.Errorf("got %+v, want %+v", letter.Details, want)
	}
	if all, _ := json.Marshal(letter); strings.Contains(string(all), "secret") {
		t.Errorf("too much is kept: %s", all)
	}

	if got := (Reading{Details: true, Headers: []string{"tenant"}}).Keep(want).Headers; !reflect.DeepEqual(got, map[string]string{"tenant": "acme"}) {
		t.Errorf("after the names changed, the headers are %v", got)
	}
	off := Reading{Headers: reading.Headers}
	for what, got := range map[string]*Details{
		"switched off": off.Read(message).Details, "stored, then switched off": off.Keep(want),
		"a bare message": reading.Read(&Message{}).Details, "nothing stored": reading.Keep(nil),
	} {
		if got != nil {
			t.Errorf("%s: got %+v, want nil", what, got)
		}
	}
}

func TestDetailsAreBounded(t *testing.T) {
	for _, long := range []string{strings.Repeat("x", 100_000), "a" + strings.Repeat("队", 300), strings.Repeat("a\xff", 120)} {
		reading, message := Reading{Details: true}, &Message{MessageID: long, Headers: Table{}}
		for i := range 3 * MaxHeaders {
			reading.Headers = append(reading.Headers, fmt.Sprint(i))
			message.Headers[fmt.Sprint(i)] = long
		}
		details := reading.Read(message).Details
		if len(details.Headers) != MaxHeaders || !reflect.DeepEqual(reading.Keep(details), details) {
			t.Errorf("%d headers, which change when they are kept again or are too many", len(details.Headers))
		}
		for _, value := range []string{details.MessageID, details.Headers["0"]} {
			if len(value) > MaxLabelBytes || !utf8.ValidString(value) || !strings.HasSuffix(value, "…") {
				t.Errorf("%d bytes: %q", len(value), value)
			}
		}
	}
}

func TestCheckHeaders(t *testing.T) {
	if err := CheckHeaders([]string{"tenant", "x-request-id"}); err != nil {
		t.Error(err)
	}
	for want, names := range map[string][]string{
		"at most 10": strings.Split("abcdefghijk", ""), "empty": {""}, "never kept": {"tenant", "mt-fault-message"},
	} {
		if err := CheckHeaders(names); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", names, err, want)
		}
	}
}
