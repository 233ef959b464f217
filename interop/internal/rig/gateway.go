package rig

import "slices"

// Gateway returns the URL of the coordinator's HTTP server.
func (f *Fleet) Gateway() string {
	args := f.Coordinator.cmd.Args
	return "http://" + args[slices.Index(args, "--http")+1]
}
