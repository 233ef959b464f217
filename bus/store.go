package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/mod/semver"

	"github.com/flowfleet/flowfleet/flow"
)

const (
	streamName = "FLEET"

	// formatVersion is the version of the stored subjects and records, kept in the stream's metadata.
	formatVersion = "1"
	formatKey     = "flowfleet.format"

	// Earlier servers sync every message of a batch or of a replicated stream on its own.
	minServerVersion = "2.15.0"
)

// A Store is the one JetStream stream that holds every run, journal and outcome. Its methods wait
// out an outage for as long as their context lasts.
type Store struct {
	// BeforeRemoving, if set before the store is used, is called before runs expire or are erased.
	BeforeRemoving func(context.Context)

	conn      *Conn
	js        jetstream.JetStream
	stream    jetstream.Stream
	replicas  int
	committer *committer
	traffic   traffic
	recent    recent
	// newest is the store's last sequence when that was last read, which a coordinator does every second.
	newest atomic.Uint64
	// send is route, unless a test stands between.
	send func(*write) receipt
}

// StoreConfig is what a coordinator needs the store to have.
type StoreConfig struct {
	// Replicas of zero keeps the number that the store has, or creates it with one.
	Replicas int
	// Each tenant gets its queues in each pool.
	Tenants map[string]flow.Tenant
	Pools   []string
}

// CreateStore opens the store, and first makes whatever part of it is missing.
func CreateStore(ctx context.Context, conn *Conn, cfg StoreConfig) (*Store, error) {
	s, err := openStore(ctx, conn, func(ctx context.Context, js jetstream.JetStream) (jetstream.Stream, error) {
		stream, err := js.Stream(ctx, streamName)
		if err == nil {
			return extend(ctx, js, stream)
		}
		if !errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil, err
		}
		return js.CreateStream(ctx, jetstream.StreamConfig{
			Name:               streamName,
			Subjects:           streamSubjects(),
			Storage:            jetstream.FileStorage,
			Retention:          jetstream.LimitsPolicy,
			Discard:            jetstream.DiscardNew, // a limit that an operator adds must not eat journals
			Replicas:           cmp.Or(cfg.Replicas, 1),
			MaxConsumers:       1 << 20, // one for each tenant and pool; the server's default is 1,000
			AllowDirect:        true,
			AllowAtomicPublish: true,
			AllowRollup:        true,
			Metadata:           map[string]string{formatKey: formatVersion},
		})
	})
	if err != nil {
		return nil, err
	}
	if cfg.Replicas != 0 && cfg.Replicas != s.replicas {
		return nil, fmt.Errorf("the store has %d replicas, not %d; to change that, run: nats stream edit %s --replicas %d",
			s.replicas, cfg.Replicas, streamName, cfg.Replicas)
	}
	return s, s.CreateQueues(ctx, cfg.Tenants, cfg.Pools)
}

func streamSubjects() []string { return append(storedSubjects(), uploadPrefix+">", erasePrefix+">") }

// extend gives a stream of this format the subjects that it lacks, and keeps the operator's settings.
func extend(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream) (jetstream.Stream, error) {
	cfg := stream.CachedInfo().Config
	missing := slices.DeleteFunc(streamSubjects(), func(subject string) bool { return slices.Contains(cfg.Subjects, subject) })
	if len(missing) == 0 || cfg.Metadata[formatKey] != formatVersion {
		return stream, nil
	}
	cfg.Subjects, cfg.AllowRollup = append(cfg.Subjects, missing...), true
	return js.UpdateStream(ctx, cfg)
}

// OpenStore opens the store, waiting for a coordinator to create it.
func OpenStore(ctx context.Context, conn *Conn) (*Store, error) {
	return openStore(ctx, conn, func(ctx context.Context, js jetstream.JetStream) (jetstream.Stream, error) {
		stream, err := js.Stream(ctx, streamName)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil, fmt.Errorf("%w: no coordinator has created the store yet", errTransient)
		}
		return stream, err
	})
}

func openStore(ctx context.Context, conn *Conn, find func(context.Context, jetstream.JetStream) (jetstream.Stream, error)) (*Store, error) {
	js, err := jetstream.New(conn.nc)
	if err != nil {
		return nil, err
	}
	s := &Store{conn: conn, js: js}
	err = s.manage(ctx, func(ctx context.Context) (err error) {
		if version := conn.nc.ConnectedServerVersion(); version != "" && semver.Compare("v"+version, "v"+minServerVersion) < 0 {
			return fmt.Errorf("the NATS server is version %s, and %s or later is needed", version, minServerVersion)
		}
		s.stream, err = find(ctx, js)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open the store: %w", err)
	}
	cfg := s.stream.CachedInfo().Config
	if format := cfg.Metadata[formatKey]; format != formatVersion {
		return nil, fmt.Errorf("the stream %s has the format %q, and this release reads format %s", streamName, format, formatVersion)
	}
	s.replicas, s.committer, s.send = cfg.Replicas, startCommitter(conn), s.route
	return s, nil
}

// Replicas returns how many servers hold the store.
func (s *Store) Replicas() int { return s.replicas }

// manage makes a call to JetStream's management API, again and again while a cluster is forming.
func (s *Store) manage(ctx context.Context, call func(context.Context) error) error {
	const (
		codeNotClustered jetstream.ErrorCode = 10074
		codeNoPeers      jetstream.ErrorCode = 10005
	)
	return s.conn.persist(ctx, func() error {
		attempt, cancel := context.WithTimeout(ctx, answerTimeout/2)
		defer cancel()
		err := call(attempt)
		apiErr, fromServer := errors.AsType[*jetstream.APIError](err)
		switch {
		case hasCode(err, codeNotClustered):
			return errors.New("more than one replica needs a NATS cluster, and this server stands alone")
		case errors.Is(err, nats.ErrNoResponders) && !s.hasJetStream():
			return errors.New("the NATS server has no JetStream; start it with --jetstream")
		case hasCode(err, codeNoPeers), errors.Is(err, nats.ErrNoResponders), errors.Is(err, nats.ErrDisconnected),
			errors.Is(err, context.DeadlineExceeded):
			return fmt.Errorf("%w: %w", errTransient, err)
		case fromServer:
			return classify(apiErr)
		}
		return err
	})
}

func (s *Store) hasJetStream() bool {
	enabled, _ := s.conn.nc.ConnectedServerJetStream()
	return enabled || !s.conn.nc.IsConnected() || s.conn.nc.ConnectedClusterName() != ""
}
