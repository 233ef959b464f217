package cli

import (
	"context"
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
