package resources

import (
	"errors"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

// absurd matches numbers such as 1e-999999999, which take minutes to parse.
var absurd = regexp.MustCompile(`[eE][-+]?\d{3}|\d{32}`)

// ParseRequest reads a quantity that a user has written. An error's text is
// meant to follow the quoted input.
func ParseRequest(text string) (resource.Quantity, error) {
	if absurd.MatchString(text) {
		return resource.Quantity{}, errors.New("is out of range")
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil || quantity.Sign() < 0 {
		return resource.Quantity{}, errors.New("is not a quantity of zero or more, such as 500m or 2Gi")
	}
	return quantity, nil
}
