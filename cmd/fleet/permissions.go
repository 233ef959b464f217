package main

import "errors"

type permissionsCmd struct{}

func (*permissionsCmd) Run() error { return errors.New("not supported by this version") }
