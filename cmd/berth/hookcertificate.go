package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/schedulerconfig"
)

func newHookCertificateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "hook-certificate FILE",
		Short: "Write a certificate by which Berth and kube-scheduler know each other",
		Long: "Write a certificate for loopback, and its key, to FILE. A FILE that already holds them is kept.\n" +
			"Give FILE to all three TLS flags of serve and of scheduler-config. Then only those who can read it can call the hooks.",
		Args: oneArgument("file"),
		RunE: func(_ *cobra.Command, args []string) error { return ensureCertificate(args[0]) },
	}
}

// ensureCertificate never replaces a certificate: a running kube-scheduler
// would go on trusting the old one.
func ensureCertificate(file string) error {
	text, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(text) > 0 {
		if _, err := tls.X509KeyPair(text, text); err != nil {
			return fmt.Errorf("%s exists, and is not a certificate with its key: %w", file, err)
		}
		return nil
	}
	if text, err = schedulerconfig.NewCertificate(); err != nil {
		return err
	}
	return os.WriteFile(file, text, 0o600)
}
