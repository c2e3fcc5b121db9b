package resources

import "strings"

// DRA devices are counted under these names, as well as under any extended resource that their class names.
const (
	// DeviceClassPrefix, then a class's name, is Kubernetes' name for its devices.
	DeviceClassPrefix = "deviceclass.resource.kubernetes.io/"
	// SelectedDevicesPrefix begins the name for the devices that pass a claim's own selectors.
	SelectedDevicesPrefix = "selected.berth.dev/"
)

// IsDeviceCount reports whether a name has one of those prefixes. No node lists such a resource.
func IsDeviceCount(name Name) bool {
	return strings.HasPrefix(string(name), DeviceClassPrefix) || strings.HasPrefix(string(name), SelectedDevicesPrefix)
}
