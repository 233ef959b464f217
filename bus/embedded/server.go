// Package embedded runs a NATS server inside the process. It is apart from package bus so that
// workers and clients do not link the server.
package embedded

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus"
)

// Config says where a server listens and stores.
type Config struct {
	// Listen is HOST:PORT on loopback. Port 0 picks a free one, and an empty Listen serves only this process.
	Listen string
	// Dir holds the data. It is created, and only one server may use it at a time.
	Dir string
	Log *slog.Logger
}

// A Server is a lone NATS server that syncs every write before it acknowledges it.
type Server struct {
	nats   *server.Server
	unlock func() error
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
		if !addr.IP.IsLoopback() {
			return nil, fmt.Errorf("refusing to serve NATS on %s: beyond loopback it needs authentication, "+
				"which the embedded server lacks; run your own NATS with credentials and give --nats", cfg.Listen)
		}
		if opts.Host, opts.Port = addr.IP.String(), addr.Port; addr.Port == 0 {
			opts.Port = server.RANDOM_PORT
		}
	}

	unlock, err := claimDir(cfg.Dir)
	if err != nil {
		return nil, err
	}
	ns, err := server.NewServer(opts)
	if err != nil {
		return nil, errors.Join(err, unlock())
	}
	s, log := &Server{nats: ns, unlock: unlock}, newLogger(cfg.Log)
	ns.SetLoggerV2(log, false, false, false)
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
	return "nats://" + net.JoinHostPort(addr.IP.String(), strconv.Itoa(addr.Port))
}

// InProcess returns the option that connects to this server without the network.
func (s *Server) InProcess() nats.Option { return nats.InProcessServer(s.nats) }

// Close stops the server and frees its directory.
func (s *Server) Close() error {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
	return s.unlock()
}
