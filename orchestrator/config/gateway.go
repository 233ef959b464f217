package config

func (c *Config) readGateway(v value) error {
	return v.decode(keys{"models": into(&c.Registry.DirectModels, listOf(c.modelRef))})
}
