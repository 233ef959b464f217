package main

import "errors"

type deleteCmd struct{}

func (*deleteCmd) Run() error { return errors.New("not supported by this version") }
