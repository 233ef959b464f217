package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
)

// Interrupts returns one context that ends at the first SIGINT, SIGTERM or other signal given, and one
// that ends at the second. A third ends the process.
func Interrupts(others ...os.Signal) (first, second context.Context) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	for _, other := range others {
		if !signal.Ignored(other) { // as nohup leaves SIGHUP
			signal.Notify(signals, other)
		}
	}
	first, endFirst := context.WithCancel(context.Background())
	second, endSecond := context.WithCancel(context.Background())
	go func() {
		<-signals
		endFirst()
		<-signals
		endSecond()
		signal.Stop(signals)
	}()
	return first, second
}

// OnHangup calls reload for each SIGHUP until ctx ends, and logs how that went.
func OnHangup(ctx context.Context, log *slog.Logger, reload func() error) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		for {
			select {
			case <-hangups:
			case <-ctx.Done():
				return
			}
			if err := reload(); err != nil {
				log.Error("the config was not reloaded, and the old one stays in force", "error", err)
			} else {
				log.Info("reloaded the config")
			}
		}
	}()
}
