// Package cli does the work of the commands that observe and steer a running
// Berth: it finds the acting replica, reads its status API, and prints.
package cli

import (
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Cluster says where Berth runs.
type Cluster struct {
	Kubeconfig, Context string
	// BerthNamespace holds Berth's pods and ConfigMaps.
	BerthNamespace string
	// StatusURL, if set, is used in place of a port-forward.
	StatusURL string
	// Notes, unless nil, takes remarks about an answer that are not part of it.
	Notes io.Writer
}

func (c *Cluster) kubeconfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.Kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: c.Context})
}

// Namespace returns requested or, as kubectl does, the context's namespace.
func (c *Cluster) Namespace(requested string) (string, error) {
	if requested != "" {
		return requested, nil
	}
	namespace, _, err := c.kubeconfig().Namespace()
	if clientcmd.IsEmptyConfig(err) {
		return metav1.NamespaceDefault, nil
	}
	return namespace, err
}

// Kubernetes returns a client of the API server.
func (c *Cluster) Kubernetes() (kubernetes.Interface, error) {
	config, err := c.restConfig()
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}

func (c *Cluster) restConfig() (*rest.Config, error) {
	config, err := c.kubeconfig().ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.Timeout = requestTimeout
	return config, nil
}
