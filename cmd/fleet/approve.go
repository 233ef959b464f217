package main

import "errors"

type approveCmd struct{}

func (*approveCmd) Run() error { return errors.New("not supported by this version") }
