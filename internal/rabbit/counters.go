package rabbit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jpillora/backoff"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// Counters is what the Prometheus plugin counts for the broker as a whole.
type Counters struct {
	AskedAt time.Time
	Status  status.Status
	// Nodes has those that answered, by name.
	Nodes map[string]NodeCounters
	// Redelivered is the management API's total without our own reads. Reread is how many those have added to the nodes' totals.
	Redelivered, Reread int64
}

// plugin is what has been learned of the nodes' Prometheus plugins. Only one call of Counters may run at a time.
type plugin struct {
	// addresses are by URL.
	addresses map[string]*pluginAddress
	// endpoints is set while each node has one of its own.
	endpoints atomic.Pointer[[]config.Endpoint]
	// activity and nodes are those of the last Counters. wasComplete means that it heard all that it was to hear.
	activity    activity
	nodes       []string
	wasComplete bool
	// nodesChangedAt is when a node was last seen to come or go.
	nodesChangedAt atomic.Pointer[time.Time]
}

// pluginAddress is an address at which a plugin may listen.
type pluginAddress struct {
	config.Endpoint
	// node answered last. balanced means that others have before, so that this is a load balancer.
	node     string
	balanced bool
	// failure is repeated without asking until retryAt.
	failure error
	retryAt time.Time
	pauses  backoff.Backoff
}

// runningListeners asks for them anew unless the last counters were complete, and the same nodes run.
func (c *Client) runningListeners(ctx context.Context, running []string) (l listeners, err error) {
	l, err = c.listeners(ctx, func(known listeners) bool { return c.plugin.wasComplete && slices.Equal(known.running(), running) })
	if err == nil && c.Broker().StatisticsOff {
		l.Listeners, err = c.listenersWithoutStatistics(ctx)
	}
	return l, err
}

// listenersWithoutStatistics has each running node, with the plugin if the node that answers listens on one of its usual ports.
func (c *Client) listenersWithoutStatistics(ctx context.Context) (found []listener, err error) {
	var usual listener
	for _, l := range []listener{{Protocol: "https/prometheus", Port: 15691}, {Protocol: "http/prometheus", Port: 15692}} {
		if c.Get(ctx, fmt.Sprint("health/checks/port-listener/", l.Port), &struct{}{}) == nil {
			usual = l
		}
	}
	var nodes []struct {
		Name    string
		Running bool
	}
	err = c.GetOptional(ctx, "nodes?disable_stats=true", &nodes)
	for _, node := range nodes {
		if node.Running {
			found = append(found, listener{node.Name, usual.Protocol, usual.Port})
		}
	}
	return found, err
}

// ChangedSinceCounters reports whether the broker may have redelivered a message, or gained or lost a node, since
// the last Counters. It costs next to nothing.
func (c *Client) ChangedSinceCounters(ctx context.Context) bool {
	if c.Broker().StatisticsOff {
		return true
	}
	now, err := c.activity(ctx)
	last := c.plugin.activity
	return err != nil || !now.redelivered.Known || now.redelivered != last.redelivered || !slices.Equal(now.running, last.running)
}

// NodesChangedWithin reports whether Counters has seen a node come or go in that time.
func (c *Client) NodesChangedWithin(span time.Duration) bool {
	at := c.plugin.nodesChangedAt.Load()
	return at != nil && time.Since(*at) < span
}

// Counters asks each node's Prometheus plugin for its counts of dead letters.
func (c *Client) Counters(ctx context.Context, cfg config.Counters) Counters {
	counters := Counters{AskedAt: time.Now()}
	now, err := c.followNodes(ctx)
	candidates := cfg.URLs
	if len(candidates) == 0 {
		candidates = now.pluginEndpoints(c.managementURL().Hostname())
	}

	var endpoints *[]config.Endpoint
	switch {
	case !cfg.Enabled:
		counters.Status = status.Status{Code: status.Disabled}
	case err != nil:
		counters.Status = countersStatus(0, err)
	case len(candidates) == 0 && (now.Node == "" || c.Broker().StatisticsOff && now.Listeners == nil):
		counters.Status = notFound("The broker tells where its Prometheus plugin listens only to a user with the monitoring tag. Add that tag")
	case len(candidates) == 0 && c.Broker().StatisticsOff:
		counters.Status = notFound("With the management statistics off, the broker does not tell where its Prometheus plugin listens. " +
			"Run the plugin on its usual port")
	case len(candidates) == 0:
		counters.Status = notFound("No node runs the Prometheus plugin. Enable it with rabbitmq-plugins enable rabbitmq_prometheus")
	default:
		counters.Nodes, endpoints, err = c.readNodes(ctx, candidates, len(cfg.URLs) > 0, now)
		counters.Status = countersStatus(len(counters.Nodes), err)
	}
	c.plugin.endpoints.Store(endpoints)
	c.plugin.wasComplete = counters.Status.Code == status.OK || !cfg.Enabled
	counters.Redelivered = c.plugin.activity.redelivered.V
	counters.Reread = c.reread.Load()
	return counters
}

// followNodes notes what the broker has done, and whether a node has come or gone.
func (c *Client) followNodes(ctx context.Context) (listeners, error) {
	activity, err := c.activity(ctx)
	if err != nil {
		return listeners{}, err
	}
	now, err := c.runningListeners(ctx, activity.running)
	if err != nil {
		return listeners{}, err
	}
	if c.plugin.nodes != nil && !slices.Equal(now.running(), c.plugin.nodes) {
		c.plugin.nodesChangedAt.Store(new(time.Now()))
	}
	c.plugin.activity = activity
	c.plugin.nodes = now.running()
	return now, nil
}

func notFound(advice string) status.Status {
	return status.Because(status.NotFound, "%s, or set counters.urls.", advice)
}

func countersStatus(nodesHeard int, err error) status.Status {
	switch {
	case err == nil:
		return status.New(status.OK)
	case nodesHeard > 0:
		return status.Because(status.Partial, "Some nodes' counters cannot be read: %s.", err)
	}
	return status.Because(status.Unreachable, "The broker's counters cannot be read: %s.", err)
}

// pluginEndpoints guesses. A node's own host name may mean nothing outside its network, and the management API's may lead to any node.
func (l listeners) pluginEndpoints(managementHost string) []config.Endpoint {
	var own, shared []config.Endpoint
	for _, listener := range l.Listeners {
		scheme, isPlugin := strings.CutSuffix(listener.Protocol, "/prometheus")
		if !isPlugin {
			continue
		}
		if _, host, _ := strings.Cut(listener.Node, "@"); host != "localhost" {
			own = append(own, config.Endpoint{URL: address(scheme, host, listener.Port) + "/metrics"})
		}
		shared = append(shared, config.Endpoint{URL: address(scheme, managementHost, listener.Port) + "/metrics"})
	}
	if len(l.running()) == 1 {
		return append(shared, own...)
	}
	return append(own, shared...)
}

// readNodes goes through the candidates until each running node has answered, and through all of them if they are
// configured. An error says why a node or a configured address has not. endpoints is nil unless each node has its own.
func (c *Client) readNodes(ctx context.Context, candidates []config.Endpoint, configured bool, l listeners) (
	heard map[string]NodeCounters, endpoints *[]config.Endpoint, failure error,
) {
	heard = map[string]NodeCounters{}
	unheard := l.running()
	var direct []config.Endpoint
	addresses := map[string]*pluginAddress{}
	for _, candidate := range candidates {
		if addresses[candidate.URL] != nil {
			continue
		}
		a := cmp.Or(c.plugin.addresses[candidate.URL], &pluginAddress{pauses: backoff.Backoff{Min: 5 * time.Second, Max: 5 * time.Minute}})
		a.Endpoint = candidate
		addresses[candidate.URL] = a
		if !configured && len(unheard) == 0 {
			continue
		}
		// Behind a load balancer it takes some tries to hear from every node.
		for range max(1, 3*len(l.running())) {
			counters, err := c.readAddress(ctx, a, l)
			if err != nil {
				failure = cmp.Or(failure, err)
				break
			}
			if _, again := heard[counters.node]; !again && !a.balanced {
				direct = append(direct, a.Endpoint)
			}
			heard[counters.node] = counters
			unheard = slices.DeleteFunc(unheard, func(node string) bool { return node == counters.node })
			if !a.balanced || len(unheard) == 0 {
				break
			}
		}
	}
	c.plugin.addresses = addresses
	switch {
	case len(unheard) > 0:
		return heard, nil, cmp.Or(failure, fmt.Errorf("no address led to %q", unheard[0]))
	case configured && failure != nil:
		return heard, nil, failure
	case len(direct) < len(heard):
		return heard, nil, nil
	}
	return heard, &direct, nil
}

// readAddress asks whichever node is behind an address, unless that has failed a short while ago.
func (c *Client) readAddress(ctx context.Context, a *pluginAddress, l listeners) (NodeCounters, error) {
	if time.Now().Before(a.retryAt) {
		return NodeCounters{}, a.failure
	}
	counters, err := c.nodeCounters(ctx, a.Endpoint)
	if err == nil && !l.hasMember(counters.node, counters.cluster) {
		err = errors.New("it answers for another cluster than the management API")
	}
	if err != nil {
		pause := a.pauses.Duration()
		if a.node != "" && !errors.Is(err, ErrPluginTooLarge) {
			pause = min(pause, 20*time.Second) // one that has answered before is probably restarting
		}
		a.failure = fmt.Errorf("%s: %w", a.URL, err)
		a.retryAt = time.Now().Add(pause)
		return counters, a.failure
	}
	a.pauses.Reset()
	if a.node != "" && a.node != counters.node {
		a.balanced = true
	}
	a.node = counters.node
	return counters, nil
}

// hasMember compares cluster names only for the node that gave the overview: with none set, each node reports one of its own.
func (l listeners) hasMember(node, cluster string) bool {
	running := l.running()
	return len(running) == 0 || slices.Contains(running, node) && (node != l.Node || cluster == l.Cluster)
}
