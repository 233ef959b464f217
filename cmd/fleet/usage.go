package main

import "errors"

type usageCmd struct{}

func (*usageCmd) Run() error { return errors.New("not supported by this version") }
