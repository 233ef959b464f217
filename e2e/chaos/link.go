package main

import (
	"net"
	"regexp"
	"sync"
)

// A link is a TCP proxy on the way from one process to another.
type link struct {
	listener net.Listener
	target   string
	unfenced bool

	mu      sync.Mutex
	changed *sync.Cond
	state   linkState
	conns   map[net.Conn]bool
}

type linkState int

const (
	whole linkState = iota
	// cut resets the link's connections, and new ones too.
	cut
	// stalled delivers nothing and tells neither end, as when packets are dropped. What was sent
	// arrives once the link is whole again.
	stalled
)

func newLink(target string, unfenced bool) (*link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &link{listener: listener, target: target, unfenced: unfenced, conns: map[net.Conn]bool{}}
	l.changed = sync.NewCond(&l.mu)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.serve(near)
		}
	}()
	return l, nil
}

func (l *link) addr() string { return l.listener.Addr().String() }

func (l *link) set(state linkState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state = state; state == cut {
		for conn := range l.conns {
			_ = conn.Close()
		}
	}
	l.changed.Broadcast()
}

func (l *link) close() {
	_ = l.listener.Close()
	l.set(cut)
}

func (l *link) inUse() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.conns) > 0
}

// passable waits out a stall.
func (l *link) passable() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.state == stalled {
		l.changed.Wait()
	}
	return l.state == whole
}

func (l *link) serve(near net.Conn) {
	defer func() { _ = near.Close() }()
	if !l.passable() {
		return
	}
	far, err := net.Dial("tcp", l.target)
	if err != nil {
		return
	}
	l.mu.Lock()
	l.conns[near] = true
	l.mu.Unlock()

	go l.carry(near, far)
	l.carry(far, near)

	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.conns, near)
}

// journalFence matches the header with which an append to a journal names the entry that it must follow.
var journalFence = regexp.MustCompile(`(HPUB _fleet\.log\.[^\r]*\r\nNATS/1\.0\r\n(?:[^\r]+\r\n)*?)Nats-Expected`)

func (l *link) carry(to, from net.Conn) {
	defer func() { _ = to.Close() }()
	buf := make([]byte, 64<<10)
	for {
		n, err := from.Read(buf)
		if !l.passable() || err != nil {
			return
		}
		data := buf[:n]
		if l.unfenced { // the new name is as long as the old, so the message's size still holds
			data = journalFence.ReplaceAll(data, []byte("${1}Fence-Removed"))
		}
		if _, err := to.Write(data); err != nil {
			return
		}
	}
}
