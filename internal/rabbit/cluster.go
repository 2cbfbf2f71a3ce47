package rabbit

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// checkCluster refuses an AMQP connection that leads to another cluster than the management API does. Where
// no cluster_name is set, each node reports a name of its own, which must then be that of a member.
func (c *Client) checkCluster(ctx context.Context, vhost, address, name string) error {
	expected := c.Broker().Cluster
	_, member := c.memberNames.Load(name)
	if member || name != "" && name == expected {
		return nil
	}
	refusal := status.Because(status.WrongCluster, "%s belongs to cluster %q, but the management API to %q.", address, name, expected)
	if !strings.Contains(name, "@") || !strings.Contains(expected, "@") {
		return refusal
	}
	nodes, err := c.nodes(ctx, vhost)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(nodes, func(node string) bool { return namedAfter(name, node, expected) }) {
		return refusal
	}
	c.memberNames.Store(name, true)
	return nil
}

// namedAfter reports whether a node would report this name by default: its own, with the full name of its
// host. A node on localhost shares that host with the one that reported sibling.
func namedAfter(name, node, sibling string) bool {
	id, host, _ := strings.Cut(name, "@")
	nodeID, nodeHost, _ := strings.Cut(node, "@")
	if nodeHost == "localhost" {
		_, nodeHost, _ = strings.Cut(sibling, "@")
	}
	return id == nodeID && (host == nodeHost || strings.HasPrefix(host, nodeHost+".") || strings.HasPrefix(nodeHost, host+"."))
}

// listeners is the node that answered, and the ports of all that run. Both take the monitoring tag.
type listeners struct {
	Cluster   string `json:"cluster_name"`
	Node      string
	Listeners []listener
}

type listener struct {
	Node, Protocol string
	Port           int
}

// port is 0 where no node listens for the protocol. The node that answered comes first.
func (l listeners) port(protocol string) (port int) {
	for _, listener := range l.Listeners {
		if listener.Protocol == protocol && (port == 0 || listener.Node == l.Node) {
			port = listener.Port
		}
	}
	return port
}

func (l listeners) hasAMQP() bool { return l.port("amqp")+l.port("amqp/ssl") > 0 }

// running lists the nodes that run, sorted.
func (l listeners) running() (nodes []string) {
	for _, listener := range l.Listeners {
		nodes = append(nodes, listener.Node)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// listeners repeats the last answer if that will do, since for each vhost the broker goes through all its consumers.
// It makes one request for all who connect at the same time, so none of them may cancel it.
func (c *Client) listeners(ctx context.Context, willDo func(listeners) bool) (listeners, error) {
	if known := c.knownListeners.Load(); known != nil && willDo(*known) {
		return *known, nil
	}
	select {
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return listeners{}, c.timedOut()
		}
		return listeners{}, ctx.Err()
	case answer := <-c.listenerRequests.DoChan("", func() (any, error) {
		var overview listeners
		// Every user gets the first column. With none left, the broker would answer with a list.
		err := c.Get(context.WithoutCancel(ctx), "overview?columns=cluster_name,node,listeners", &overview)
		if err == nil {
			c.knownListeners.Store(&overview)
		}
		return overview, err
	}):
		return answer.Val.(listeners), answer.Err
	}
}

// nodes lists the cluster's members. Without the monitoring tag, only the queues tell of them.
func (c *Client) nodes(ctx context.Context, vhost string) (nodes []string, err error) {
	overview, err := c.listeners(ctx, func(listeners) bool { return false })
	nodes = overview.running()
	var queues []struct {
		Node    string
		Members []string
	}
	if err == nil && len(nodes) == 0 {
		err = c.Get(ctx, "queues/"+url.PathEscape(vhost)+"?disable_stats=true&columns=node,members", &queues)
	}
	for _, q := range queues {
		nodes = append(append(nodes, q.Node), q.Members...)
	}
	return nodes, err
}
