/// The fields of an API type that are valid but have no bearing on scheduling, so that a misspelt field can be told
/// from them. `*` stands for any field, in types where a slip is harmless or the API server writes the content.
pub(crate) fn fields_without_effect(type_name: &str) -> &'static str {
    match type_name {
        "Pod" | "Node" | "PersistentVolume" | "Claim" | "CsiNode" => "apiVersion kind",
        "Selecting" | "Workload" | "DisruptionBudget" | "LimitRange" | "CsiDriver" | "VolumeAttachment" => {
            "apiVersion kind metadata status"
        }
        "PriorityClass" => "apiVersion kind metadata description",
        "RuntimeClass" => "apiVersion kind metadata handler",
        "StorageCapacity" => "apiVersion kind metadata",
        "StorageClass" => "apiVersion kind metadata parameters reclaimPolicy mountOptions allowVolumeExpansion",
        "ObjectMeta" => {
            "creationTimestamp deletionGracePeriodSeconds generation managedFields resourceVersion selfLink"
        }
        "OwnerReference" => "blockOwnerDeletion",
        "NodeSpec" => "podCIDR podCIDRs providerID configSource externalID",
        "NodeStatus" => {
            "phase conditions addresses daemonEndpoints nodeInfo volumesInUse volumesAttached config runtimeHandlers \
             features"
        }
        "Taint" => "timeAdded",
        "Toleration" => "tolerationSeconds",
        "PodSpec" => {
            "activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks \
             ephemeralContainers hostAliases hostIPC hostPID hostUsers hostname hostnameOverride imagePullSecrets os \
             readinessGates restartPolicy securityContext serviceAccount serviceAccountName setHostnameAsFQDN \
             shareProcessNamespace subdomain"
        }
        "Named" => "resourceClaimName resourceClaimTemplateName source",
        "Container" => {
            "args command env envFrom imagePullPolicy lifecycle livenessProbe readinessProbe resizePolicy \
             restartPolicyRules securityContext startupProbe stdin stdinOnce terminationMessagePath \
             terminationMessagePolicy tty volumeDevices volumeMounts workingDir"
        }
        "Resources" => "claims",
        "ContainerPort" => "name",
        "Volume" => {
            "azureFile cephfs configMap downwardAPI emptyDir fc flexVolume flocker gitRepo glusterfs hostPath image \
             nfs photonPersistentDisk projected quobyte scaleIO secret storageos vsphereVolume"
        }
        "PersistentVolumeSpec" => {
            "azureFile cephfs fc flexVolume flocker glusterfs hostPath iscsi local mountOptions nfs \
             persistentVolumeReclaimPolicy photonPersistentDisk quobyte rbd scaleIO storageos vsphereVolume"
        }
        "ClaimSource" => "readOnly",
        "ClaimSpec" => "dataSource dataSourceRef",
        "CsiNodeDriver" => "nodeID topologyKeys",
        "LimitRangeItem" => "maxLimitRequestRatio",
        "AttachmentSource" => "inlineVolumeSpec",
        "AnyObject"
        | "SelectingSpec"
        | "WorkloadSpec"
        | "DisruptionBudgetStatus"
        | "PodStatus"
        | "PodCondition"
        | "ContainerStatus"
        | "EphemeralSource"
        | "DiskById"
        | "GceDisk"
        | "AzureDisk"
        | "IscsiDisk"
        | "RbdDisk"
        | "CsiSource"
        | "Phase"
        | "ClaimReference"
        | "CsiDriverSpec" => "*",
        "ConfigFile" => {
            "apiVersion kind leaderElection enableProfiling enableContentionProfiling delayCacheUntilActive"
        }
        "ClientConnection" => "kubeconfig acceptContentTypes contentType",
        "PreemptionArgs"
        | "InterPodAffinityArgs"
        | "NodeAffinityArgs"
        | "FitArgs"
        | "BalanceArgs"
        | "SpreadArgs"
        | "VolumeBindingArgs"
        | "DynamicResourcesArgs" => "apiVersion kind",
        _ => "",
    }
}
