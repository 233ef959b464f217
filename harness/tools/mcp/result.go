package mcp

import (
	"cmp"
	jsonv1 "encoding/json"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/flowfleet/flowfleet/harness/tools"
)

// render turns a result into text and images. What a model cannot be given is named in its place.
func render(result *sdk.CallToolResult, images *tools.Images) (string, error) {
	var lines []string
	hasText := false
	for _, content := range result.Content {
		if _, ok := content.(*sdk.TextContent); ok {
			hasText = true
		}
		lines = append(lines, describe(content, images))
	}
	if !hasText && result.StructuredContent != nil { // Otherwise the text repeats it.
		structured, _ := jsonv1.Marshal(result.StructuredContent) // That package read it, and keeps its numbers exact.
		lines = append(lines, string(structured))
	}
	text := strings.Join(lines, "\n")
	if result.IsError {
		return "", errors.New(cmp.Or(text, "the tool failed, and did not say why"))
	}
	return text, nil
}

func describe(content sdk.Content, images *tools.Images) string {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ImageContent:
		return attach(images, c.MIMEType, c.Data)
	case *sdk.AudioContent:
		return attach(images, c.MIMEType, c.Data)
	case *sdk.ResourceLink:
		return fmt.Sprintf("[resource %s] %s", c.URI, cmp.Or(c.Description, c.Name))
	case *sdk.EmbeddedResource:
		if r := c.Resource; r != nil && r.Blob != nil {
			return fmt.Sprintf("[resource %s]\n%s", r.URI, attach(images, r.MIMEType, r.Blob))
		} else if r != nil {
			return fmt.Sprintf("[resource %s]\n%s", r.URI, r.Text)
		}
	}
	return "[content of an unknown kind was left out]"
}

func attach(images *tools.Images, mediaType string, data []byte) string {
	what := fmt.Sprintf("%d bytes of %s", len(data), cmp.Or(mediaType, "data"))
	if strings.HasPrefix(mediaType, "text/") {
		return string(data)
	} else if !strings.HasPrefix(mediaType, "image/") {
		return "[left out: " + what + "]"
	} else if err := images.Attach(mediaType, data); err != nil {
		return fmt.Sprintf("[left out: %s; %v]", what, err)
	}
	return "[attached: " + what + "]"
}
