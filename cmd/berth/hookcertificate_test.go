package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHookCertificateIsWrittenOnce(t *testing.T) {
	file := filepath.Join(t.TempDir(), "hooks.pem")
	ensure := func() []byte {
		if err := ensureCertificate(file); err != nil {
			t.Fatal(err)
		}
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	if !bytes.Equal(ensure(), ensure()) {
		t.Error("a second run replaced the certificate")
	}
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v; want a file that only its owner can read", info, err)
	}
	if _, err := tlsFrom(file, file, file); err != nil {
		t.Error(err)
	}
}

func TestHookCertificateLeavesAnotherFileAlone(t *testing.T) {
	const notes = "my notes"
	file := filepath.Join(t.TempDir(), "notes")
	if err := os.WriteFile(file, []byte(notes), 0o600); err != nil {
		t.Fatal(err)
	}
	err := ensureCertificate(file)
	if text, _ := os.ReadFile(file); err == nil || !strings.Contains(err.Error(), "not a certificate") || string(text) != notes {
		t.Errorf("got %v, and the file holds %q", err, text)
	}
}
