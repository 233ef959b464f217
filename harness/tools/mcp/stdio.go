package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/flowfleet/flowfleet/harness/tools"
)

func overStdio(cfg *Config, live *session) (sdk.Transport, error) {
	program, err := tools.StartProgram(tools.CommandConfig{Argv: cfg.Argv, Dir: cfg.Dir, Env: cfg.Env})
	if err != nil {
		return nil, err
	}
	live.stop = program.Stop
	output := io.NopCloser(&messageLines{from: bufio.NewReader(program.Stdout)})
	return &pipes{transport: &sdk.IOTransport{Reader: output, Writer: program.Stdin, MaxLineLength: maxMessageBytes}}, nil
}

// pipes is a transport, and then its connection, that keeps each call's [delivery].
type pipes struct {
	sdk.Connection
	transport sdk.Transport
	// listID is the [jsonrpc.ID] of the latest request for a list of tools.
	listID atomic.Value
}

func (p *pipes) Connect(ctx context.Context) (_ sdk.Connection, err error) {
	p.Connection, err = p.transport.Connect(ctx)
	return p, err
}

func (p *pipes) Read(ctx context.Context) (jsonrpc.Message, error) {
	msg, err := p.Connection.Read(ctx)
	if answer, ok := msg.(*jsonrpc.Response); ok && p.listID.Load() == answer.ID {
		answer.Result = mendList(answer.Result)
	}
	return msg, err
}

func (p *pipes) Write(ctx context.Context, msg jsonrpc.Message) error {
	delivery := deliveryOf(ctx)
	if request, ok := msg.(*jsonrpc.Request); ok && delivery.list && request.IsCall() {
		p.listID.Store(request.ID)
	}
	delivery.requests.Add(1)
	err := p.Connection.Write(ctx, msg)
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, os.ErrClosed) { // The line was never finished.
		delivery.requests.Add(-1)
	}
	return err
}

// messageLines passes on the lines that begin as a message does. Many servers also log to stdout,
// and the SDK would end the session at the first such line.
type messageLines struct {
	from          *bufio.Reader
	pending       []byte
	midLine, keep bool
}

func (m *messageLines) Read(p []byte) (int, error) {
	for len(m.pending) == 0 {
		piece, err := m.from.ReadSlice('\n')
		if len(piece) == 0 {
			return 0, err
		}
		more := errors.Is(err, bufio.ErrBufferFull)
		if !m.midLine {
			m.keep = piece[0] == '{' && (more || bytes.Contains(piece, []byte(`"jsonrpc"`)))
		}
		if m.midLine = more; m.keep {
			m.pending = piece
		}
	}
	n := copy(p, m.pending)
	m.pending = m.pending[n:]
	return n, nil
}
