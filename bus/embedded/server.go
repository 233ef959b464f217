// Package embedded runs a NATS server inside the process. It is apart from package bus so that
// workers and clients do not link the server.
package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/flowfleet/flowfleet/bus"
)

// Config says where a server listens and stores.
type Config struct {
	// Listen is HOST:PORT, and must be on loopback unless there are credentials. Port 0 picks a free
	// one, and an empty Listen serves only this process.
	Listen string
	// Dir holds the data. It is created, and only one server may use it at a time.
	Dir string
	Access
	Log *slog.Logger
}

// A Server is a lone NATS server that syncs every write before it acknowledges it.
type Server struct {
	nats    *server.Server
	unlock  func() error
	door    *door
	staging *staging
}

// Start returns once the server accepts connections.
func Start(cfg Config) (*Server, error) {
	opts := &server.Options{
		ServerName: bus.EmbeddedServerName,
		JetStream:  true,
		StoreDir:   cfg.Dir,
		SyncAlways: true,
		NoSigs:     true,
		DontListen: cfg.Listen == "",
	}
	if cfg.Listen != "" {
		addr, err := net.ResolveTCPAddr("tcp", cfg.Listen)
		if err != nil {
			return nil, fmt.Errorf("listen for NATS: %w", err)
		}
		switch {
		case addr.IP.IsLoopback():
		case len(cfg.Credentials) == 0:
			return nil, fmt.Errorf("refusing to serve NATS on %s: beyond loopback it needs authentication; "+
				"list its users under auth in the config file", cfg.Listen)
		case cfg.TLS == nil:
			cfg.Log.Warn("passwords and conversations cross the network in the clear; set auth.tls in the config file")
		}
		if addr.IP != nil { // or else every interface
			opts.Host = addr.IP.String()
		}
		opts.Port = cmp.Or(addr.Port, server.RANDOM_PORT)
	}
	door, err := newDoor(opts, cfg.Access)
	if err != nil {
		return nil, err
	}

	unlock, err := claimDir(cfg.Dir)
	if err != nil {
		return nil, err
	}
	if err := syncStreams(cfg.Dir); err != nil {
		return nil, errors.Join(err, unlock())
	}
	ns, err := server.NewServer(opts)
	if err != nil {
		return nil, errors.Join(err, unlock())
	}
	s, log := &Server{nats: ns, unlock: unlock, door: door, staging: &staging{dataDir: cfg.Dir, allowed: cfg.PrivateMemory}}, newLogger(cfg.Log)
	ns.SetLoggerV2(log, false, false, false)
	sweepStagings()
	ns.Start()
	for {
		ready := ns.ReadyForConnections(50 * time.Millisecond)
		if err := log.fatal(); err != nil {
			return nil, errors.Join(fmt.Errorf("start NATS: %w", err), s.Close())
		}
		if ready {
			cfg.Log.Info("serving NATS", "url", s.URL(), "data", cfg.Dir)
			return s, nil
		}
	}
}

// URL returns where other processes can connect, or "" if they cannot.
func (s *Server) URL() string {
	addr, ok := s.nats.Addr().(*net.TCPAddr)
	if !ok {
		return ""
	}
	scheme := "nats://"
	if s.door.tls.Load() != nil {
		scheme = "tls://"
	}
	return scheme + net.JoinHostPort(addr.IP.String(), strconv.Itoa(addr.Port))
}

// Close stops the server and frees its directory.
func (s *Server) Close() error {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
	return errors.Join(s.staging.close(), s.unlock())
}
