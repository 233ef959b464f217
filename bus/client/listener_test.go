package client

import (
	"fmt"
	"testing"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/natstest"
)

func TestSilentListenersAskInTurnAndListenMeanwhile(t *testing.T) {
	ctx := natstest.Context(t)
	nc, err := Dial(natstest.Start(t))
	check.OK(t, err)
	defer nc.Close()
	c, err := New(nc, Options{})
	check.OK(t, err)

	const listeners = maxRechecks + 2
	asking, heard := make(chan *listener, listeners), make(chan string, listeners)
	for i := range listeners {
		l, err := c.Handle(fmt.Sprint("r", i)).listen(bus.EventsSubject)
		check.OK(t, err)
		go func() {
			if msg, _ := l.next(ctx); msg != nil {
				heard <- string(msg.Data)
			} else {
				asking <- l
			}
		}()
	}
	var last *listener
	for range maxRechecks {
		last = <-asking
	}
	last.answered()
	<-asking

	for i := range listeners {
		check.OK(t, nc.Publish(bus.EventsSubject(c.tenant, fmt.Sprint("r", i)), []byte("text")))
	}
	select {
	case text := <-heard:
		check.Equal(t, "what the one without a turn hears", text, "text")
	case <-asking:
		t.Error("one more listener asked than there are turns")
	}
}
