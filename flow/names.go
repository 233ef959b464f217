package flow

import "fmt"

// The longest names, in bytes.
const (
	MaxNameBytes    = 64
	MaxRunIDBytes   = 128
	MaxSessionBytes = 256
)

// CheckName checks the name of a tenant, pool, agent, flow, workspace or tool.
func CheckName(name string) error { return checkToken(name, MaxNameBytes) }

// CheckRunID returns the refusal of a run id that is not valid.
func CheckRunID(id string) error {
	if err := checkToken(id, MaxRunIDBytes); err != nil {
		return Errorf(CodeInvalidRequest, "run_id %v", err)
	}
	return nil
}

// checkToken admits only text that can stand in a NATS subject without changing its shape.
func checkToken(token string, maxBytes int) error {
	if token == "" || len(token) > maxBytes {
		return fmt.Errorf("must have 1 to %d characters, not %d", maxBytes, len(token))
	}
	for _, r := range token {
		letter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		if digit := '0' <= r && r <= '9'; !letter && !digit && r != '_' && r != '-' {
			return fmt.Errorf("may hold only letters, digits, _ and -, not %q", r)
		}
	}
	return nil
}
