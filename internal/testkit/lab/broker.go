package lab

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Broker is one RabbitMQ node. The URLs hold no login; Username and Password work for both.
type Broker struct {
	// Version is what the node reports, which is not the one asked for where only a system package exists.
	Version                string
	Node                   string
	ManagementURL, AMQPURL string
	Username, Password     string
	MetricsURL             string

	cluster     *cluster
	server, dir string
	listeners   string
	env         []string
	node        *Process
}

// Setup describes a broker or a cluster to start.
type Setup struct {
	// Version is a release such as 4.2.5, the path of an installation's rabbitmq-server, or the Version
	// of a Broker, which leads to that broker's installation.
	Version string
	// Conf holds more lines for rabbitmq.conf. Without a cluster_name in it each node reports a name of
	// its own, as in most installations.
	Conf string
	// Plugins are enabled beside management, prometheus and the consistent-hash exchange.
	Plugins []string
	// ErlangArgs are for settings that rabbitmq.conf has no key for.
	ErlangArgs string
}

// StartBroker starts a node under dir, with more lines for rabbitmq.conf.
func StartBroker(t Failer, dir, version, extraConf string) *Broker {
	t.Helper()
	return Setup{Version: version, Conf: extraConf}.Start(t, dir)
}

// StartCluster starts nodes that form one cluster.
func StartCluster(t Failer, dir, version, extraConf string, size int) []*Broker {
	t.Helper()
	return Setup{Version: version, Conf: extraConf}.StartCluster(t, dir, size)
}

// Start starts a node under dir.
func (s Setup) Start(t Failer, dir string) *Broker {
	t.Helper()
	return s.StartCluster(t, dir, 1)[0]
}

// installations maps the version that a node has reported to its rabbitmq-server.
var installations sync.Map

// Server returns the path of the rabbitmq-server for a Setup's Version.
func Server(t Failer, version string) string {
	t.Helper()
	if server, started := installations.Load(version); started {
		return server.(string)
	}
	return Tool(t, "rabbitmq", version)
}

// StartCluster starts nodes that form one cluster.
func (s Setup) StartCluster(t Failer, dir string, size int) []*Broker {
	t.Helper()
	server := Server(t, s.Version)
	plugins := append([]string{"rabbitmq_management", "rabbitmq_prometheus", "rabbitmq_consistent_hash_exchange"}, s.Plugins...)
	home, err := os.MkdirTemp(dir, "rabbitmq")
	Check(t, err)
	epmdPort := FreePort()
	env := []string{
		pathFor(server),
		"HOME=" + home, "LANG=C.UTF-8", "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + strconv.Itoa(epmdPort),
		"RABBITMQ_CONF_ENV_FILE=" + WriteFile(t, home, "env.conf", ""),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + WriteFile(t, home, "plugins", "[%s].\n", strings.Join(plugins, ",")),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+sbwt none +sbwtdcpu none +sbwtdio none -kernel inet_dist_use_interface {127,0,0,1} " + s.ErlangArgs,
	}
	// Started here, or the node would leave one running as a daemon.
	epmd := Start(t, filepath.Join(home, "epmd.log"), env, "epmd")
	epmd.Await(t, func() error { return listening(Address(epmdPort)) })

	c := &cluster{setup: s, server: server, home: home, env: env, epmd: epmd, id: epmdPort}
	var nodes []*Broker
	for range size {
		nodes = append(nodes, c.add(t, nodes, size > 1))
	}
	return nodes
}

// pathFor finds the Erlang that conda keeps beside a server.
func pathFor(server string) string {
	return "PATH=" + filepath.Join(server, "../../../../bin") + ":" + os.Getenv("PATH")
}

// cluster is what the nodes of one have in common.
type cluster struct {
	setup        Setup
	server, home string
	env          []string
	epmd         *Process
	id, added    int
}

// Join starts a new node in the cluster of these, which must be running.
func Join(t Failer, nodes ...*Broker) *Broker {
	t.Helper()
	return nodes[0].cluster.add(t, nodes, true)
}

func (c *cluster) add(t Failer, others []*Broker, awaitBoot bool) *Broker {
	t.Helper()
	c.added++
	amqpPort, managementPort, metricsPort := FreePort(), FreePort(), FreePort()
	b := &Broker{
		Node: nodeName(c.id, c.added), Username: "guest", Password: "guest",
		AMQPURL: "amqp://" + Address(amqpPort), ManagementURL: "http://" + Address(managementPort),
		MetricsURL: "http://" + Address(metricsPort) + "/metrics",
		cluster:    c, server: c.server, dir: filepath.Join(c.home, strconv.Itoa(c.added)),
	}
	Check(t, os.Mkdir(b.dir, 0o700))
	b.listeners = fmt.Sprintf(`listeners.tcp.1 = %s
management.tcp.ip = 127.0.0.1
management.tcp.port = %d
prometheus.tcp.ip = 127.0.0.1
prometheus.tcp.port = %d`, Address(amqpPort), managementPort, metricsPort)
	conf := b.Configure(t, others...)
	b.env = append([]string{
		"RABBITMQ_NODENAME=" + b.Node, "RABBITMQ_DIST_PORT=" + strconv.Itoa(FreePort()), "RABBITMQ_CONFIG_FILE=" + conf,
		"RABBITMQ_MNESIA_BASE=" + filepath.Join(b.dir, "data"), "RABBITMQ_LOG_BASE=" + filepath.Join(b.dir, "log"),
		"RABBITMQ_PID_FILE=" + filepath.Join(b.dir, "pid"),
	}, c.env...)
	b.Start(t)
	if awaitBoot {
		// A node serves before it has booted, and would never start a vhost that is added meanwhile.
		b.ctl(t, "await_startup")
	}
	installations.Store(b.Version, c.server)
	return b
}

// nodeName differs between clusters, since a cluster without a name is known by those of its nodes.
func nodeName(cluster, number int) string {
	return fmt.Sprintf("rabbit%d-%d@localhost", number, cluster)
}

// Configure writes the node's rabbitmq.conf, and returns its path. A node that starts as a new one joins these others.
func (b *Broker) Configure(t Failer, others ...*Broker) string {
	t.Helper()
	return WriteFile(t, b.dir, "rabbitmq.conf", "%s\n%s\n%s\n", b.listeners, peers(others, b), b.cluster.setup.Conf)
}

func peers(others []*Broker, b *Broker) string {
	if len(others) == 0 {
		return ""
	}
	lines := []string{"cluster_formation.peer_discovery_backend = classic_config"}
	for i, node := range append(slices.Clip(others), b) {
		lines = append(lines, fmt.Sprintf("cluster_formation.classic_config.nodes.%d = %s", i+1, node.Node))
	}
	return strings.Join(lines, "\n")
}

func listening(address string) error {
	connection, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return connection.Close()
}

// booting keeps nodes that start together from starving each other.
var booting = make(chan struct{}, 2)

// Start starts a stopped node, with its data and ports, and waits until it serves.
func (b *Broker) Start(t Failer) {
	t.Helper()
	booting <- struct{}{}
	defer func() { <-booting }()
	b.boot(t)
}

// StartTogether starts the nodes of a stopped cluster. None serves until others are back, so they take no turns.
func StartTogether(t Failer, nodes ...*Broker) {
	var starting sync.WaitGroup
	for _, node := range nodes {
		starting.Go(func() { node.boot(t) })
	}
	starting.Wait()
}

func (b *Broker) boot(t Failer) {
	t.Helper()
	b.node = Start(t, filepath.Join(b.dir, "output.log"), b.env, b.server)
	b.node.Await(t, func() error {
		connection, err := b.Dial("/")
		if err != nil {
			return err
		}
		defer connection.Close()
		var overview struct {
			Version string `json:"rabbitmq_version"`
		}
		if err = b.API(http.MethodGet, "overview", nil, &overview); err == nil && b.Version == "" {
			b.Version = overview.Version
		}
		return err
	})
}

// Stop shuts the node down in good order.
func (b *Broker) Stop() { b.node.Terminate() }

// Install makes a stopped node start as another version.
func (b *Broker) Install(t Failer, version string) {
	t.Helper()
	b.server, b.Version = Server(t, version), ""
	b.env = append(b.env, pathFor(b.server))
}

// Kill makes the node crash.
func (b *Broker) Kill() {
	b.node.Kill()
	// The start script is gone before the Erlang VM has let go of its ports.
	for i := 0; i < 200 && listening(strings.TrimPrefix(b.AMQPURL, "amqp://")) == nil; i++ {
		time.Sleep(10 * time.Millisecond)
	}
}

// Close ends the node for good, and the port mapper of its cluster.
func (b *Broker) Close() {
	b.Kill()
	b.cluster.epmd.Kill()
}

// Complaints returns the last warnings and errors in the node's log.
func (b *Broker) Complaints() string {
	const most = 40
	log, _ := os.ReadFile(filepath.Join(b.dir, "log", b.Node+".log"))
	lines := regexp.MustCompile(`.*\[(warning|error)\].*\n`).FindAllString(string(log), -1)
	return strings.Join(lines[max(0, len(lines)-most):], "")
}

// PID returns the process id of the Erlang VM.
func (b *Broker) PID(t Failer) int {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(b.dir, "pid"))
	Check(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	Check(t, err)
	return pid
}

// Dial opens an AMQP connection.
func (b *Broker) Dial(vhost string) (*amqp.Connection, error) {
	return amqp.DialConfig(b.AMQPURL, amqp.Config{
		Vhost: vhost, Heartbeat: time.Minute,
		SASL: []amqp.Authentication{&amqp.PlainAuth{Username: b.Username, Password: b.Password}},
	})
}

// API calls the management API. body and into may be nil.
func (b *Broker) API(method, path string, body, into any) error {
	var payload []byte
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequest(method, b.ManagementURL+"/api/"+path, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.SetBasicAuth(b.Username, b.Password)
	request.Header.Set("Content-Type", "application/json")
	reply, err := Do(request)
	if err != nil || into == nil {
		return err
	}
	return json.Unmarshal(reply, into)
}

// Get returns the body of a successful reply.
func Get(url string) ([]byte, error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	return Do(request)
}

// Do returns the body of a successful reply.
func Do(request *http.Request) ([]byte, error) {
	request.Close = true // the broker may close an idle connection just as it is used again
	response, err := (&http.Client{Timeout: 5 * time.Minute}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", request.Method, request.URL.Path, response.Status, reply)
	}
	return reply, err
}
