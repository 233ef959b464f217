package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
)

//go:embed starter.yaml
var starter string

type initCmd struct {
	Config string `default:"fleet.yaml" env:"FLEET_CONFIG" help:"The file to write."`
	Model  string `default:"ollama:qwen3" help:"The agent's model."`
}

func (c *initCmd) Run(g *globals) error {
	if _, err := runtimes.ParseModelRef(c.Model); err != nil {
		return err
	}
	file, err := os.OpenFile(c.Config, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists already, and was left as it is", c.Config)
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(strings.Replace(starter, `"ollama:qwen3"`, strconv.Quote(c.Model), 1))
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if g.JSON {
		return printJSON(map[string]string{"config": c.Config})
	}
	progress("Wrote %s. Next: `fleet check`, then `fleet dev`.", c.Config)
	return nil
}
