// Package orchestrator is the way from a request to its outcome. Its subpackages are the
// coordinator, which accepts runs; the worker, which executes them; session, the rules that both
// follow; and config, which reads fleet.yaml. The tests here run them together.
package orchestrator
