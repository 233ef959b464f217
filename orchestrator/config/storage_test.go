package config_test

import (
	"testing"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

func TestStorageKeys(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]flow.Storage{
		"retention: 720h": {Retention: 720 * time.Hour},
		"limits: {queue_depth: 1_000, input_bytes: 65536, upload_bytes: 2GiB}": {QueueDepth: 1000, InputBytes: 65536, UploadBytes: 2 << 30},
		"limits: {input_bytes: 500 mb}":                                        {InputBytes: 500e6},
	} {
		cfg, err := load(t, text)
		must(t, err)
		equal(t, want, cfg.Registry.Storage)
	}
	for text, want := range map[string]string{
		"retention: 30":                         "fleet.yaml:1: retention: must be a duration",
		"retention: 10ms":                       "retention: must be at least 1s",
		"limits: {queue_depth: 0}":              "limits.queue_depth: must be a whole number",
		"limits: {input_bytes: 1.5GB}":          "limits.input_bytes: must be a whole number of bytes",
		"limits: {upload_bytes: 99999999999GB}": "limits.upload_bytes: must be a whole number of bytes",
		"limits: {depth: 1}":                    "limits.depth: unknown key",
	} {
		_, err := load(t, text)
		if err == nil {
			t.Fatalf("%s was accepted", text)
		}
		check.Contains(t, err.Error(), want)
	}
}
