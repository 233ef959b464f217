// Package auth turns the fleet's credentials into the users and permissions of a NATS server.
package auth

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/bcrypt"

	"github.com/flowfleet/flowfleet/flow"
)

// An Authorization is the block of that name in a NATS server's config.
type Authorization struct {
	Users []User `json:"users"`
}

// A User is one entry of an [Authorization].
type User struct {
	Name string `json:"user"`
	// Password is a bcrypt hash.
	Password    string      `json:"password"`
	Permissions Permissions `json:"permissions"`
}

// Authorize returns a user for each credential.
func Authorize(credentials []flow.Credential) (Authorization, error) {
	users := make([]User, len(credentials))
	for i, credential := range credentials {
		permissions, err := permissionsOf(credential)
		if err != nil {
			return Authorization{}, fmt.Errorf("the user %s: %w", credential.Name, err)
		}
		// The server pays the cost for every attempt to connect, and for every connection at a reload.
		// Against guessing we rely on the length that secrets must have.
		hash, err := bcrypt.GenerateFromPassword([]byte(credential.Secret), bcrypt.MinCost)
		if err != nil {
			return Authorization{}, fmt.Errorf("the user %s: %w", credential.Name, err)
		}
		users[i] = User{Name: credential.Name, Password: string(hash), Permissions: permissions}
	}
	return Authorization{Users: users}, nil
}

// Config returns text to add to a NATS server's config file. It holds no secret, only hashes.
func (a Authorization) Config() string {
	block, _ := json.Marshal(a, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true)) // nothing else can fail
	return fmt.Sprintf("authorization: %s\n", block)                                        // the server's format takes JSON
}
