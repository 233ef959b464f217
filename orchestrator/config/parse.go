package config

import (
	"errors"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
)

// parse returns the one YAML document in text.
func parse(at place, text string) (*node, error) {
	if !strings.HasSuffix(text, "\n") {
		text += "\n" // Or a block of text on the last line would lose its line end.
	}
	tokens := rejoinColons(lexer.Tokenize(text))
	if err := checkTokens(at, tokens); err != nil {
		return nil, err
	}
	// Repeated keys are refused later, when the field can be named.
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, syntaxError(at, text, err)
	}
	for _, doc := range file.Docs {
		if doc.Body != nil && doc.Body.Type() != ast.DirectiveType {
			return (&resolver{anchors: map[string]*node{}}).resolve(at, doc.Body)
		}
	}
	return nil, at.errorf("the file is empty; it needs at least an agent, a provider or a tool")
}

// syntaxError restates the parser's error, which quotes the lines around the fault.
func syntaxError(at place, text string, err error) error {
	syntax, ok := errors.AsType[yaml.Error](err)
	if !ok || syntax.GetToken() == nil {
		return at.errorf("not valid YAML")
	}
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	at.line = min(max(syntax.GetToken().Position.Line, 1), len(lines))
	line := lines[at.line-1]
	cause, _, _ := strings.Cut(syntax.GetMessage(), `: "`) // What follows is the rest of the line.
	switch indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]; {
	case strings.Contains(indent, "\t"):
		return at.errorf("this line is indented with a tab; YAML allows only spaces")
	case strings.Contains(line, "${"):
		cause += "; inside [ ] or { }, put quotes around text with ${VAR}"
	case strings.Contains(line, "*"):
		cause += "; put quotes around text that starts with *"
	case strings.Contains(cause, "in this context"):
		cause += `; check the indentation, and put quotes around text that holds ": "`
	}
	return at.errorf("not valid YAML: %s", cause)
}
