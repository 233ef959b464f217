package config

import (
	"math"
	"strconv"
	"strings"
	"time"
)

func (c *Config) readRetention(v value) (err error) {
	storage := &c.Registry.Storage
	if storage.Retention, err = v.duration(); err == nil && storage.Retention < time.Second {
		return v.errorf("must be at least 1s")
	}
	return err
}

func (c *Config) readLimits(v value) error {
	storage := &c.Registry.Storage
	return v.decode(keys{
		"queue_depth":  into(&storage.QueueDepth, value.limit),
		"input_bytes":  into(&storage.InputBytes, value.byteCount),
		"upload_bytes": into(&storage.UploadBytes, value.byteCount),
	})
}

var sizeUnits = map[string]int64{"": 1, "B": 1, "KB": 1e3, "MB": 1e6, "GB": 1e9, "KIB": 1 << 10, "MIB": 1 << 20, "GIB": 1 << 30}

// byteCount reads a positive number of bytes, with a unit or without.
func (v value) byteCount() (int64, error) {
	suffix := strings.TrimLeft(v.text, "0123456789_")
	n, err := strconv.ParseInt(strings.ReplaceAll(strings.TrimSuffix(v.text, suffix), "_", ""), 10, 64)
	unit, known := sizeUnits[strings.ToUpper(strings.TrimSpace(suffix))]
	if err != nil || !known || n < 1 || n > math.MaxInt64/unit {
		return 0, v.errorf("must be a whole number of bytes above zero, such as 65536, 500MB or 2GiB")
	}
	return n * unit, nil
}
