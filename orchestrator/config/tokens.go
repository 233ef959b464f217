package config

import (
	"regexp"
	"strings"

	"github.com/goccy/go-yaml/token"
)

// The parser's cost grows with the square of both of these.
const (
	maxKeys  = 20_000
	maxDepth = 64
)

// noBreakSpace comes with text copied from a web page. It looks like a space, but not to YAML.
const noBreakSpace = "\u00a0"

var innerTab = regexp.MustCompile(`\S *\t[ \t]*\S`)

// rejoinColons mends what the lexer does inside { }, where it splits text at a colon even if no
// space follows. That would make a map of the model in {models: [ollama:qwen3]}.
func rejoinColons(tokens token.Tokens) (mended token.Tokens) {
	for i := 0; i < len(tokens); i++ {
		tk := tokens[i]
		if i+2 >= len(tokens) || tokens[i+1].Type != token.MappingValueType {
			mended.Add(tk)
			continue
		}
		colon, rest := tokens[i+1], tokens[i+2]
		if !plain(tk) || !plain(rest) || !strings.HasPrefix(rest.Origin, rest.Value) || rest.Position.Line != tk.Position.Line {
			mended.Add(tk)
			continue
		}
		origin := tk.Origin + ":" + rest.Origin
		text, isKey := strings.CutSuffix(strings.TrimSpace(origin), ":")
		mended.Add(token.String(text, origin, tk.Position))
		if isKey {
			mended.Add(colon)
		}
		i += 2
	}
	return mended
}

// plain reports whether tk is a scalar with no quotes.
func plain(tk *token.Token) bool {
	before := tk.PreviousType()
	if before == token.CommentType {
		before = tk.Prev.PreviousType()
	}
	inBlock := before == token.LiteralType || before == token.FoldedType
	return tk.Indicator == token.NotIndicator && tk.Type != token.InvalidType && !inBlock
}

// checkTokens refuses what the parser would misread, or take long over.
func checkTokens(at place, tokens token.Tokens) error {
	var keys, brackets, dashes int
	var begun, ended bool
	for _, tk := range tokens {
		at.line = tk.Position.Line
		switch tk.Type {
		case token.CommentType:
			continue
		case token.DocumentHeaderType, token.DocumentEndType:
			begun, ended = true, begun
			continue
		case token.MappingValueType:
			keys, begun = keys+1, true
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		default:
		}
		if dashes++; tk.Type != token.SequenceEntryType {
			dashes = 0
		}
		switch {
		case ended:
			return at.errorf("a second YAML document starts here; the file may hold only one")
		case keys > maxKeys:
			return at.errorf("the file has more than %d keys", maxKeys)
		case brackets+dashes > maxDepth:
			return at.errorf("values are nested more than %d deep", maxDepth)
		case !plain(tk):
		case innerTab.MatchString(tk.Origin): // The lexer has dropped it.
			return at.errorf("text with a tab in it needs quotes around it")
		case strings.HasPrefix(tk.Value, noBreakSpace), strings.Contains(tk.Value, ":"+noBreakSpace):
			return at.errorf("this line has a no-break space (U+00A0) where YAML needs an ordinary one")
		}
	}
	return nil
}
