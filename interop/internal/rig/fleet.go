package rig

import (
	"path/filepath"
	"testing"
)

// A Fleet is a coordinator with its embedded NATS, and a worker.
type Fleet struct {
	// URL is where NATS listens.
	URL         string
	Coordinator *Process
	Worker      *Process

	t          *testing.T
	config     string
	data       string
	listen     string
	workerArgs []string
}

// StartFleet starts a fleet, given the text of its fleet.yaml, and returns when it is ready.
func StartFleet(t *testing.T, config string, workerArgs ...string) *Fleet {
	t.Helper()
	listen := FreeAddr(t)
	f := &Fleet{
		URL:        "nats://" + listen,
		t:          t,
		config:     WriteFile(t, "fleet.yaml", config),
		data:       filepath.Join(t.TempDir(), "data"),
		listen:     listen,
		workerArgs: workerArgs,
	}
	f.StartCoordinator()
	f.StartWorker()
	return f
}

// StartCoordinator starts a coordinator, with the address and the data of any before it.
func (f *Fleet) StartCoordinator() {
	f.t.Helper()
	f.Coordinator = f.start("bin/coordinator", "--listen", f.listen, "--data", f.data)
}

// StartWorker starts another worker.
func (f *Fleet) StartWorker() {
	f.t.Helper()
	f.Worker = f.start("bin/worker", append([]string{"--nats", f.URL}, f.workerArgs...)...)
}

func (f *Fleet) start(program string, args ...string) *Process {
	f.t.Helper()
	addr := FreeAddr(f.t)
	p := Command{Path: Path(f.t, program), Args: append(args, "--config", f.config, "--http", addr)}.Start(f.t)
	p.Await("be ready", Healthy("http://"+addr+"/readyz"))
	return p
}
