package main

import "errors"

type filesCmd struct{}

func (*filesCmd) Run() error { return errors.New("not supported by this version") }
