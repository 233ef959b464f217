package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const streamName = "FLEET"

// layOutCluster gives three nodes the configuration that users are given.
func (f *fleet) layOutCluster() error {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return fmt.Errorf("find the module: %w", err)
	}
	conf := filepath.Join(strings.TrimSpace(string(root)), "deploy", "nats-node.conf")
	// Nodes tell each other, and their clients, of addresses that would bypass the links.
	nowhere, err := f.newLink("")
	if err != nil {
		return err
	}
	nowhere.set(cut)

	var peers []string
	for i := range 3 {
		f.servers, peers = append(f.servers, freeAddress()), append(peers, freeAddress())
		f.nodes = append(f.nodes, &member{
			name: fmt.Sprint("node", i),
			args: []string{f.program("nats-server"), "-c", conf, "--no_advertise", "--cluster_advertise", nowhere.addr()},
		})
	}
	for i, node := range f.nodes {
		var routes []string
		for j, other := range f.nodes {
			if i == j {
				continue
			}
			l, err := f.newLink(peers[j])
			if err != nil {
				return err
			}
			node.links, other.links = append(node.links, l), append(other.links, l)
			routes = append(routes, `"nats://`+l.addr()+`"`)
		}
		node.env = []string{
			"NODE_NAME=" + node.name, fmt.Sprintf("NODE_LISTEN=%q", f.servers[i]), fmt.Sprintf("NODE_CLUSTER=%q", peers[i]),
			"NODE_ROUTES=[" + strings.Join(routes, ", ") + "]",
		}
	}
	return nil
}

func (a *api) streamInfo(ctx context.Context) (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	stream, err := a.js.Stream(ctx, streamName)
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

// awaitLeader waits until the cluster could lose a node, and returns the one that leads the stream.
func (f *fleet) awaitLeader(ctx context.Context, a *api) (leader *member, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = eventually(ctx, func() error {
		info, err := a.streamInfo(ctx)
		if err != nil {
			return fmt.Errorf("the cluster has not recovered: %w", err)
		}
		i := slices.IndexFunc(f.nodes, func(m *member) bool { return m.name == info.Cluster.Leader })
		behind := func(p *jetstream.PeerInfo) bool { return !p.Current || p.Active > time.Second }
		if i < 0 || slices.ContainsFunc(info.Cluster.Replicas, behind) {
			return fmt.Errorf("the cluster has not recovered: its leader is %q, or a replica is behind", info.Cluster.Leader)
		}
		leader = f.nodes[i]
		return nil
	})
	return leader, err
}
