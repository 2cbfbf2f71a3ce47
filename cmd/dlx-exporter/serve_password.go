package main

import (
	"crypto/sha256"
	"net/http"
	"os"
	"sync"

	"golang.org/x/crypto/bcrypt"
	"gopkg.in/yaml.v3"
)

// passwords are those of --web.config.file. The exporter-toolkit turns wrong ones away, but does not tell a handler
// whether it has checked one: with no users in the file, even for the moment in which that is rewritten, it lets anybody through.
type passwords struct {
	path string
	// accepted has the SHA-256 of the password that fits each hash, since bcrypt is slow on purpose.
	accepted sync.Map
}

// accept reads the file for each request, as the toolkit does.
func (p *passwords) accept(r *http.Request) bool {
	user, password, given := r.BasicAuth()
	if !given {
		return false
	}
	var file struct {
		Hashes map[string]string `yaml:"basic_auth_users"`
	}
	text, err := os.ReadFile(p.path)
	if err != nil || yaml.Unmarshal(text, &file) != nil {
		return false
	}
	hash := file.Hashes[user]
	digest := sha256.Sum256([]byte(password))
	if known, _ := p.accepted.Load(hash); known == digest {
		return true
	}
	if bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) != nil {
		return false
	}
	p.accepted.Store(hash, digest)
	return true
}
