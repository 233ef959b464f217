package main

import "errors"

type batchCmd struct{}

func (*batchCmd) Run() error { return errors.New("not supported by this version") }
