// Chaos runs a fleet of real processes under faults, or for a long time, and checks its promises.
// docs/faults.md has the method.
//
// It imports nothing of the product, so that no mistake there can hide itself here.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

const (
	// patience bounds every wait for the fleet. It is far above the longest fault and its takeover.
	patience = 2 * time.Minute
	clock    = "15:04:05.000"
)

func main() {
	actAsTool()
	var cli struct {
		Campaign Campaign `cmd:"" help:"Inject faults into a busy fleet, and count the promises that it breaks."`
		Soak     Soak     `cmd:"" help:"Keep a fleet busy, and check that its memory, goroutines and disk stay flat."`
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	parsed := kong.Parse(&cli, kong.BindTo(ctx, (*context.Context)(nil)), kong.BindTo(os.Stdout, (*io.Writer)(nil)))
	parsed.FatalIfErrorf(parsed.Run())
}

// stage calls act with a fleet that is ready, and clients for a plan.
func (s Setup) stage(ctx context.Context, p *plan, act func(*fleet, *clients) error) (err error) {
	if s.Dir == "" {
		if s.Dir, err = os.MkdirTemp("", "flowfleet-chaos-"); err != nil {
			return err
		}
		defer func() {
			if err == nil {
				err = os.RemoveAll(s.Dir)
			} else {
				err = fmt.Errorf("%w\nthe logs and the stores are in %s", err, s.Dir)
			}
		}()
	}
	f := &fleet{Setup: s, world: newWorld(p)}
	defer f.world.server.Close()
	defer f.stop()
	if err := f.start(ctx); err != nil {
		return err
	}
	a, err := dial(f.servers)
	if err != nil {
		return err
	}
	defer a.nc.Close()
	c, err := newClients(a, p)
	if err != nil {
		return err
	}
	return act(f, c)
}
