package rabbit

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
)

// checkCluster refuses an AMQP connection that leads to another cluster than the management API does. Where
// no cluster_name is set, each node reports a name of its own, which must then be that of a member.
func (c *Client) checkCluster(ctx context.Context, vhost, address, name string) error {
	c.mu.Lock()
	expected, member := c.broker.Cluster, c.memberNames[name]
	c.mu.Unlock()
	if member || name != "" && name == expected {
		return nil
	}
	refusal := status.WrongCluster.Because("%s belongs to cluster %q, but the management API to %q.", address, name, expected)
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
	c.mu.Lock()
	defer c.mu.Unlock()
	c.memberNames[name] = true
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

// nodes lists the cluster's members. Without the monitoring tag, only the queues tell of them.
func (c *Client) nodes(ctx context.Context, vhost string) (nodes []string, err error) {
	type place struct {
		Node    string
		Members []string
	}
	var overview struct{ Listeners []place }
	err = c.get(ctx, overviewWithListeners, &overview)
	places := overview.Listeners
	if err == nil && len(places) == 0 {
		err = c.get(ctx, "queues/"+url.PathEscape(vhost)+"?disable_stats=true&columns=node,members", &places)
	}
	for _, p := range places {
		nodes = append(append(nodes, p.Node), p.Members...)
	}
	return nodes, err
}
