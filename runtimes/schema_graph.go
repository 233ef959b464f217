package runtimes

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
)

const (
	maxSchemaParts = 10_000
	// maxLocationBytes bounds the pointer to a part and its base URI, of which each part has a copy.
	maxLocationBytes = 1 << 10
)

var schemaTypes = []string{"array", "boolean", "integer", "null", "number", "object", "string"}

// A schemaGraph is the parts of a schema and the ways that lead from one to another. The library
// keeps its own to itself, and checks neither what they cost nor the names of types.
type schemaGraph struct {
	remote, draft7 bool
	// parts begins with the root.
	parts     []*schemaPart
	byPointer map[string]*schemaPart
	byURI     map[string]*schemaPart
	// byAnchor ignores an anchor's scope, as which one a $dynamicRef means depends on the value.
	byAnchor map[string][]*schemaPart

	patternSteps int
	// footprint is about how many bytes the compiled schema takes.
	footprint int
}

type schemaPart struct {
	*jsonschema.Schema
	index   int
	pointer string
	base    *url.URL
	// sameValue are the parts that go on to judge the value that this part judges.
	sameValue []*schemaPart
	// inner are the parts that judge its properties, its items and the names of its properties.
	inner [3]innerParts
	// cost is the work of judging one value, without that of other parts.
	cost int
}

type innerParts struct {
	named map[string]*schemaPart
	// others judge the members that are not named, and all may judge any.
	others, all []*schemaPart
}

func (g *schemaGraph) build(root *jsonschema.Schema) error {
	g.draft7 = isDraft7(root.Schema)
	g.byPointer, g.byURI, g.byAnchor = map[string]*schemaPart{}, map[string]*schemaPart{}, map[string][]*schemaPart{}
	if _, err := g.add(root, "#", new(url.URL)); err != nil {
		return err
	}
	g.byURI[""] = g.parts[0]
	for _, p := range g.parts {
		for _, ref := range []string{p.Ref, p.DynamicRef} {
			if ref == "" {
				continue
			}
			targets := g.targets(p.base, ref)
			if len(targets) == 0 {
				return fmt.Errorf("%s: refers to %.200q, which is not in the schema", p.pointer, ref)
			}
			if len(targets) > maxSchemaChain {
				return fmt.Errorf("%s: refers to %.200q, which names %d parts", p.pointer, ref, len(targets))
			}
			p.sameValue = append(p.sameValue, targets...)
		}
	}
	return nil
}

func (g *schemaGraph) add(s *jsonschema.Schema, pointer string, base *url.URL) (*schemaPart, error) {
	if len(g.parts) == maxSchemaParts {
		return nil, fmt.Errorf("has more than %d subschemas", maxSchemaParts)
	}
	p := &schemaPart{Schema: s, index: len(g.parts), pointer: pointer, base: base}
	g.parts, g.byPointer[pointer] = append(g.parts, p), p
	g.footprint += 2<<10 + len(pointer)
	if err := errors.Join(g.name(p), p.checkTypes(), g.weigh(p)); err != nil {
		return nil, fmt.Errorf("%.200s: %w", pointer, err)
	}
	subs := subschemas(s)
	for _, step := range slices.Sorted(maps.Keys(subs)) {
		sub, err := g.add(subs[step], pointer+"/"+step, p.base)
		if err != nil {
			return nil, err
		}
		p.link(step, sub, g.draft7)
	}
	return p, nil
}

// name records what references may call a part.
func (g *schemaGraph) name(p *schemaPart) error {
	anchors := []string{p.Anchor, p.DynamicAnchor}
	switch id, err := url.Parse(p.ID); {
	case p.ID == "", g.draft7 && p.Ref != "": // That draft ignores all that stands beside a $ref.
	case err != nil:
		return err
	case id.Fragment != "":
		anchors = append(anchors, strings.TrimPrefix(p.ID, "#"))
	default:
		p.base = p.base.ResolveReference(id)
		if g.byURI[p.base.String()] != nil {
			return fmt.Errorf("the $id %.200q is used twice", p.ID)
		}
		g.byURI[p.base.String()] = p
	}
	for _, anchor := range slices.Compact(anchors) {
		if anchor != "" {
			g.byAnchor[anchor] = append(g.byAnchor[anchor], p)
		}
	}
	if len(p.pointer)+len(p.base.String()) > maxLocationBytes {
		return fmt.Errorf("the names and the $id that lead here have more than %d bytes", maxLocationBytes)
	}
	return nil
}

// targets returns every part that a reference could mean.
func (g *schemaGraph) targets(base *url.URL, ref string) []*schemaPart {
	uri, err := base.Parse(ref)
	if err != nil {
		return nil
	}
	fragment := uri.Fragment
	if fragment != "" && fragment[0] != '/' {
		return g.byAnchor[fragment]
	}
	uri.Fragment = ""
	if resource := g.byURI[uri.String()]; resource != nil {
		if target := g.byPointer[resource.pointer+fragment]; target != nil {
			return []*schemaPart{target}
		}
	}
	return nil
}

// checkTypes finds a misspelt type, with which every value would be refused.
func (p *schemaPart) checkTypes() error {
	for _, name := range append([]string{p.Type}, p.Types...) {
		if name != "" && !slices.Contains(schemaTypes, name) {
			return fmt.Errorf("unknown type %.64q; the types are %s", name, strings.Join(schemaTypes, ", "))
		}
	}
	return nil
}

// link notes what the part at the end of step is there to judge.
func (p *schemaPart) link(step string, sub *schemaPart, draft7 bool) {
	keyword, name, named := strings.Cut(step, "/")
	inner := &p.inner[0]
	switch keyword {
	case "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies":
		p.sameValue = append(p.sameValue, sub)
		return
	case "$defs", "definitions", "contentSchema":
		return
	case "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains":
		if named && draft7 != (keyword == "items") {
			return // the other draft's way to describe a tuple
		}
		inner = &p.inner[1]
	case "propertyNames":
		inner = &p.inner[2]
	}
	switch {
	case keyword == "patternProperties", keyword == "contains":
		inner.all = append(inner.all, sub)
	case !named:
		inner.others = append(inner.others, sub)
	case inner.named == nil:
		inner.named = map[string]*schemaPart{name: sub}
	default:
		inner.named[name] = sub
	}
}

// subschemas returns the schemas directly inside s, by the JSON Pointer that leads to each.
func subschemas(s *jsonschema.Schema) map[string]*jsonschema.Schema {
	subs := map[string]*jsonschema.Schema{
		"not": s.Not, "if": s.If, "then": s.Then, "else": s.Else,
		"items": s.Items, "additionalItems": s.AdditionalItems, "unevaluatedItems": s.UnevaluatedItems,
		"contains": s.Contains, "propertyNames": s.PropertyNames, "contentSchema": s.ContentSchema,
		"additionalProperties": s.AdditionalProperties, "unevaluatedProperties": s.UnevaluatedProperties,
	}
	for keyword, list := range map[string][]*jsonschema.Schema{
		"allOf": s.AllOf, "anyOf": s.AnyOf, "oneOf": s.OneOf, "prefixItems": s.PrefixItems, "items": s.ItemsArray,
	} {
		for i, sub := range list {
			subs[keyword+"/"+strconv.Itoa(i)] = sub
		}
	}
	for keyword, named := range map[string]map[string]*jsonschema.Schema{
		"properties": s.Properties, "patternProperties": s.PatternProperties, "$defs": s.Defs,
		"definitions": s.Definitions, "dependentSchemas": s.DependentSchemas, "dependencies": s.DependencySchemas,
	} {
		for name, sub := range named {
			subs[string(jsontext.Pointer(keyword).AppendToken(name))] = sub
		}
	}
	maps.DeleteFunc(subs, func(_ string, sub *jsonschema.Schema) bool { return sub == nil })
	return subs
}
