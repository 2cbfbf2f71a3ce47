package browser

import (
	"path/filepath"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/dlx-exporter/dlx-exporter/internal/testkit/lab"
)

// This version goes on with one node of two.
const clusterVersion = "3.13.7"

const clusterConfig = `
rabbitmq: {management_url: %q, amqp_url: %q}
poll_interval: 1s
topology_interval: 2s
sample: {interval: 1s}
counters: {enabled: false}
queues: [{match: shared.dlq, max_deaths: 1}]
labels:
  - {match: orders, set: {team: checkout}}
  - {match: emails, set: {team: Growth Marketing}}`

// The parts share a cluster and an exporter, and each goes on from the one before.
func TestOnARealCluster(t *testing.T) {
	b := newTab(t, nil)
	nodes := lab.StartCluster(t, t.TempDir(), clusterVersion, "", 2)
	t.Cleanup(nodes[0].Close)
	t.Cleanup(nodes[1].Close)
	local := amqp.Table{"x-queue-master-locator": "client-local"}
	shop := nodes[0].NewVHost(t, "shop")
	shared := shop.DLQ("shared.dlq", local)
	shop.Queue("orders", shared, local)
	shop.Queue("emails", shared, local)
	far := nodes[1].NewVHost(t, "far")
	far.Queue("work", far.DLQ("far.dlq", local))
	far.Fail("work", 4)
	far.Close()

	dir := t.TempDir()
	binary := lab.BuildExporter(t, dir)
	address := lab.Address(lab.FreePort())
	config := lab.WriteFile(t, dir, "config.yaml", clusterConfig, nodes[0].ManagementURL, nodes[0].AMQPURL)
	b.url = "http://" + address + "/"
	start := func() *lab.Process {
		exporter := lab.Start(t, filepath.Join(dir, "exporter.log"), nil, binary, "--config.file", config, "--web.listen-address", address)
		t.Cleanup(exporter.Kill)
		exporter.AwaitReady(t, "http://"+address)
		return exporter
	}
	exporter := start()
	b.open("")
	b.await(`has("#queues tr", /far.dlq.*4.*from work/s) && has("#queues tr", /shared.dlq.*none seen/s)`)

	t.Log("two teams share a dead-letter queue")
	shop.Fail("orders", 3)
	shop.Fail("emails", 2)
	b.await(`has("#paging .pages", /3 messages from orders.*team=checkout/s) && has("#paging .pages", /2 messages from emails/)`)
	b.open("")
	b.choose("team", "Growth Marketing")
	b.await(`texts("#paging .pages").length == 1 && !has("main", /messages from orders|far.dlq/)`)
	b.follow("#paging .pages a")
	b.await(`has("#lead", /from emails.*Certain.*holds 5 messages.*Nobody was seen to take/s) && !has("main", /messages from orders/)`)
	b.await(`!has("#lead", /or earlier/)`)
	shop.Drain("shared.dlq", 1)
	b.await(`has("#lead", /holds 4 messages.*last left it/s)`)

	t.Log("the exporter restarts during the incident")
	exporter.Terminate()
	b.await(`document.title.startsWith("No answer") && has("#lead", /from emails/)`)
	start()
	b.await(`has("#no-incident", /has watched since.*began before then/s) && has("#holds", /emails/)`)
	shop.Fail("emails", 1)
	b.await(`has("#lead", /1 message from emails.*or earlier/s) && document.title.startsWith("Paging")`)

	t.Log("a node goes down")
	b.open("")
	nodes[1].Stop()
	b.await(`has("#queues tr", /far.dlq.*\?/s) && !$("#outages") && has("#paging", /from emails/)`)
	b.photograph("node-down")
	b.follow(`#queues a[href$="far.dlq"]`)
	b.await(`has("#draining", /depth of far.dlq is not known/)`)
}
