package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// Interrupts returns one context that ends at the first SIGINT or SIGTERM, and one that ends at the
// second. A third ends the process.
func Interrupts() (first, second context.Context) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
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
