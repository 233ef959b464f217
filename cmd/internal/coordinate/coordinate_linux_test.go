package coordinate

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/orchestrator/config"
)

func TestWritesDoNotPassThroughMemoryThatTheShellCanRead(t *testing.T) {
	for grants, private := range map[string]bool{"{}": true, "{write: [/dev/shm]}": false, "{read: [/dev]}": false} {
		path := filepath.Join(t.TempDir(), "fleet.yaml")
		check.OK(t, os.WriteFile(path, []byte("agents: {main: {model: 'ollama:m', tools: [shell]}}\nshell: "+grants), 0o600))
		file, err := config.Load(path, os.LookupEnv)
		check.OK(t, err)
		access, err := accessOf(file)
		check.OK(t, err)
		check.Equal(t, "private with "+grants, access.PrivateMemory, private)
	}
}
