package config

import (
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// maxExpandedBytes bounds what the file comes to with every alias written out.
const maxExpandedBytes = 8 << 20

// A node is a YAML value with its aliases and merge keys resolved. Scalars stay as they were
// spelt, since only the field knows whether 1.10 is a number or a version.
type node struct {
	kind kind
	text string
	// members are a list's items or a map's entries, in the file's order.
	members []member
	// size is roughly how many bytes the value would take with its aliases written out.
	size int
}

type member struct {
	key  string
	line int
	*node
}

type kind int

const (
	absentKind kind = iota // Nothing follows the key or the dash.
	nullKind
	boolKind
	numberKind
	plainKind // Other text with no quotes.
	quotedKind
	listKind
	mapKind
)

// A resolver turns the parser's tree into nodes. An alias shares its anchor's node, so a file that
// would expand without bound is refused before anything has been expanded.
type resolver struct{ anchors map[string]*node }

func (r *resolver) resolve(at place, n ast.Node) (*node, error) {
	switch n := n.(type) {
	case *ast.MappingNode:
		return r.mapping(at, n)
	case *ast.SequenceNode:
		return r.list(at, n)
	case *ast.MappingKeyNode:
		return r.resolve(at, n.Value)
	case *ast.AnchorNode:
		target, err := r.resolve(at, n.Value)
		r.anchors[n.Name.GetToken().Value] = target
		return target, err
	case *ast.AliasNode:
		if target, ok := r.anchors[n.Value.GetToken().Value]; ok {
			return target, nil
		}
		return nil, at.errorf("this alias names no anchor above it; put quotes around text that starts with *")
	case *ast.TagNode:
		target, err := r.resolve(at, n.Value)
		if err != nil {
			return nil, err
		}
		if n.Start.Value != string(token.StringTag) || target.kind >= listKind {
			return nil, at.errorf("YAML tags are not supported; put quotes around text that starts with !")
		}
		return scalar(quotedKind, target.text), nil
	case *ast.LiteralNode:
		return scalar(quotedKind, n.Value.Value), nil
	}
	switch tk := n.GetToken(); {
	case tk.Type == token.ImplicitNullType:
		return scalar(absentKind, ""), nil
	case tk.Type == token.SingleQuoteType, tk.Type == token.DoubleQuoteType:
		return scalar(quotedKind, tk.Value), nil
	case n.Type() == ast.NullType:
		return scalar(nullKind, tk.Value), nil
	case n.Type() == ast.BoolType:
		return scalar(boolKind, tk.Value), nil
	case n.Type() == ast.StringType:
		return scalar(plainKind, tk.Value), nil
	default:
		return scalar(numberKind, tk.Value), nil
	}
}

func scalar(k kind, text string) *node { return &node{kind: k, text: text, size: len(text)} }

func (r *resolver) list(at place, n *ast.SequenceNode) (*node, error) {
	list := &node{kind: listKind}
	for i, item := range n.Values {
		itemAt := at.item(i, item.GetToken().Position.Line)
		child, err := r.resolve(itemAt, item)
		if err != nil {
			return nil, err
		}
		if err := list.add(itemAt, member{line: itemAt.line, node: child}); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (r *resolver) mapping(at place, n *ast.MappingNode) (*node, error) {
	mapping := &node{kind: mapKind}
	lines := map[string]int{}
	var merged []value
	for _, pair := range n.Values {
		line := pair.Key.GetToken().Position.Line
		key, err := r.resolve(at.onLine(line), pair.Key)
		if err != nil {
			return nil, err
		}
		keyAt := at.child(key.text, line)
		if first, repeated := lines[key.text]; repeated {
			return nil, keyAt.errorf("this key is repeated; it is also on line %d", first)
		}
		lines[key.text] = line
		child, err := r.resolve(keyAt, pair.Value)
		switch {
		case err != nil:
		case !pair.Key.IsMergeKey():
			err = mapping.add(keyAt, member{key.text, line, child})
		case child.kind == listKind:
			merged, err = value{keyAt, child}.items()
		default:
			merged = []value{{keyAt, child}}
		}
		if err != nil {
			return nil, err
		}
	}
	return mapping, mapping.merge(merged, lines)
}

// merge adds the entries of sources whose keys are not yet taken, so that a map's own keys win
// over merged ones, and earlier sources over later.
func (n *node) merge(sources []value, taken map[string]int) error {
	for _, source := range sources {
		if source.kind != mapKind {
			return source.errorf("only maps can be merged")
		}
		if err := n.grow(source.place, source.size); err != nil {
			return err
		}
		for _, m := range source.members {
			if _, ok := taken[m.key]; !ok {
				taken[m.key] = m.line
				n.members = append(n.members, m)
			}
		}
	}
	return nil
}

func (n *node) add(at place, m member) error {
	const overhead = 8 // Even an empty member takes time to read.
	n.members = append(n.members, m)
	return n.grow(at, len(m.key)+m.size+overhead)
}

func (n *node) grow(at place, size int) error {
	if n.size += size; n.size > maxExpandedBytes {
		return at.errorf("with its aliases written out, this is larger than the limit of %d MiB", maxExpandedBytes>>20)
	}
	return nil
}
