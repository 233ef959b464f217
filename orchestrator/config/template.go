package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var variable = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)

// A template is text in which ${VAR} has yet to be expanded. Any other $ is text.
type template struct {
	at   place
	text string
}

func (v value) template() (template, error) {
	text, err := v.verbatim()
	if err != nil {
		return template{}, err
	}
	if strings.Count(text, "${") != len(variable.FindAllStringIndex(text, -1)) {
		return template{}, v.errorf("write a variable as ${NAME}, with only letters, digits and _ in its name")
	}
	return template{v.place, text}, nil
}

// expand fills in the variables. Their values are not expanded in turn.
func (t template) expand(getenv func(string) (string, bool)) (text string, err error) {
	text = variable.ReplaceAllStringFunc(t.text, func(ref string) string {
		name := ref[len("${") : len(ref)-len("}")]
		value, ok := getenv(name)
		if !ok && err == nil {
			err = t.at.errorf("the environment variable %s is not set", name)
		}
		return value
	})
	return text, err
}

// expandAll expands a map's values. Of several errors it returns the first in the file.
func expandAll(templates map[string]template, getenv func(string) (string, bool)) (texts map[string]string, err error) {
	if len(templates) > 0 {
		texts = make(map[string]string, len(templates))
	}
	byLine := func(a, b string) int {
		return cmp.Or(cmp.Compare(templates[a].at.line, templates[b].at.line), cmp.Compare(a, b))
	}
	for _, key := range slices.SortedFunc(maps.Keys(templates), byLine) {
		if texts[key], err = templates[key].expand(getenv); err != nil {
			return nil, err
		}
	}
	return texts, nil
}
