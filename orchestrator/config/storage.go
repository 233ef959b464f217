package config

func (c *Config) readRetention(v value) error { return v.errorf("not supported by this version") }

func (c *Config) readLimits(v value) error { return v.errorf("not supported by this version") }
