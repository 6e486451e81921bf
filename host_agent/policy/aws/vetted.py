"""The reads that a lent profile makes without approval.

An operation belongs here if its request cannot make AWS contact or write to anyone else, and its reply holds
no secret that `masking` leaves in. docs/aws-inside.md says how that was checked. A test compares the list
with botocore's models, and names each reply field that needs a look.
"""

# By the service's name in boto3.
_READS = {
    "account": """
        GetAccountInformation GetAlternateContact GetContactInformation GetRegionOptStatus ListRegions
    """,
    "acm": "DescribeCertificate GetCertificate ListCertificates ListTagsForCertificate",
    "apigateway": """
        GetAccount GetBasePathMappings GetDeployments GetDomainName GetDomainNames GetRestApi GetRestApis
        GetStage GetStages GetTags GetUsagePlans GetVpcLinks
    """,
    "apigatewayv2": """
        GetApi GetApiMappings GetApis GetDeployments GetDomainNames GetRoutes GetStage GetStages GetTags
        GetVpcLinks
    """,
    "application-autoscaling": """
        DescribeScalableTargets DescribeScalingActivities DescribeScalingPolicies DescribeScheduledActions
        ListTagsForResource
    """,
    "athena": "ListDataCatalogs ListNamedQueries ListQueryExecutions ListTagsForResource ListWorkGroups",
    "autoscaling": """
        DescribeAccountLimits DescribeAccountSettings DescribeAdjustmentTypes DescribeAutoScalingGroups
        DescribeAutoScalingInstances DescribeAutoScalingNotificationTypes DescribeInstanceRefreshes
        DescribeLaunchConfigurations DescribeLifecycleHookTypes DescribeLoadBalancerTargetGroups
        DescribeLoadBalancers DescribeMetricCollectionTypes DescribeNotificationConfigurations
        DescribePolicies DescribeScalingActivities DescribeScalingProcessTypes DescribeScheduledActions
        DescribeTags DescribeTerminationPolicyTypes DescribeTrafficSources DescribeWarmPool
    """,
    "backup": """
        DescribeBackupVault GetBackupPlan ListBackupJobs ListBackupPlans ListBackupSelections ListBackupVaults
        ListProtectedResources ListRecoveryPointsByBackupVault ListTags
    """,
    "batch": """
        DescribeComputeEnvironments DescribeJobDefinitions DescribeJobQueues DescribeJobs ListJobs
        ListTagsForResource
    """,
    "bedrock": "GetFoundationModel GetInferenceProfile ListFoundationModels ListInferenceProfiles",
    "budgets": """
        DescribeBudget DescribeBudgetPerformanceHistory DescribeBudgets DescribeNotificationsForBudget
    """,
    "ce": """
        DescribeCostCategoryDefinition GetAnomalies GetAnomalyMonitors GetAnomalySubscriptions
        GetApproximateUsageRecords GetCostAndUsage GetCostAndUsageComparisons GetCostAndUsageWithResources
        GetCostCategories GetCostComparisonDrivers GetCostForecast GetDimensionValues GetReservationCoverage
        GetReservationPurchaseRecommendation GetReservationUtilization GetRightsizingRecommendation
        GetSavingsPlanPurchaseRecommendationDetails GetSavingsPlansCoverage
        GetSavingsPlansPurchaseRecommendation GetSavingsPlansUtilization GetSavingsPlansUtilizationDetails
        GetTags GetUsageForecast ListCostAllocationTagBackfillHistory ListCostAllocationTags
        ListCostCategoryDefinitions ListCostCategoryResourceAssociations
        ListSavingsPlansPurchaseRecommendationGeneration ListTagsForResource
    """,
    "cloudformation": """
        DescribeAccountLimits DescribeStackDriftDetectionStatus DescribeStackEvents DescribeStackResource
        DescribeStackResources DescribeStacks GetStackPolicy ListChangeSets ListExports ListImports
        ListStackInstances ListStackResources ListStackSets ListStacks
    """,
    "cloudfront": """
        GetCachePolicy GetDistribution GetDistributionConfig GetInvalidation ListCachePolicies
        ListCloudFrontOriginAccessIdentities ListDistributions ListFunctions ListInvalidations
        ListOriginAccessControls ListTagsForResource
    """,
    "cloudtrail": "DescribeTrails GetEventSelectors GetTrail GetTrailStatus ListTags ListTrails",
    "cloudwatch": """
        DescribeAlarmHistory DescribeAlarms DescribeAlarmsForMetric DescribeAnomalyDetectors GetDashboard
        GetMetricData GetMetricStatistics ListDashboards ListMetricStreams ListMetrics ListTagsForResource
    """,
    "codebuild": "BatchGetBuilds BatchGetProjects ListBuilds ListBuildsForProject ListProjects",
    "codepipeline": "ListPipelineExecutions ListPipelines ListTagsForResource",
    "cognito-idp": "ListGroups ListUserPoolClients ListUserPools",
    "config": """
        DescribeComplianceByConfigRule DescribeConfigurationRecorderStatus DescribeConfigurationRecorders
        DescribeDeliveryChannels GetDiscoveredResourceCounts ListDiscoveredResources
    """,
    "dynamodb": """
        BatchGetItem DescribeBackup DescribeContinuousBackups DescribeContributorInsights DescribeEndpoints
        DescribeExport DescribeGlobalTable DescribeGlobalTableSettings DescribeImport
        DescribeKinesisStreamingDestination DescribeLimits DescribeTable DescribeTableReplicaAutoScaling
        DescribeTimeToLive GetItem GetResourcePolicy ListBackups ListContributorInsights ListExports
        ListGlobalTables ListImports ListTables ListTagsOfResource Query Scan TransactGetItems
    """,
    "ec2": """
        DescribeAccountAttributes DescribeAddresses DescribeAddressesAttribute DescribeAvailabilityZones
        DescribeCapacityReservations DescribeClientVpnEndpoints DescribeCustomerGateways DescribeDhcpOptions
        DescribeEgressOnlyInternetGateways DescribeFleetInstances DescribeFleets DescribeFlowLogs
        DescribeHosts DescribeIamInstanceProfileAssociations DescribeImageAttribute DescribeImages
        DescribeInstanceConnectEndpoints DescribeInstanceCreditSpecifications DescribeInstanceStatus
        DescribeInstanceTypeOfferings DescribeInstanceTypes DescribeInstances DescribeInternetGateways
        DescribeKeyPairs DescribeLaunchTemplateVersions DescribeLaunchTemplates DescribeManagedPrefixLists
        DescribeNatGateways DescribeNetworkAcls DescribeNetworkInterfaceAttribute DescribeNetworkInterfaces
        DescribePlacementGroups DescribePrefixLists DescribeRegions DescribeReservedInstances
        DescribeReservedInstancesOfferings DescribeRouteTables DescribeSecurityGroupRules
        DescribeSecurityGroups DescribeSnapshotAttribute DescribeSnapshots DescribeSpotFleetInstances
        DescribeSpotFleetRequests DescribeSpotInstanceRequests DescribeSpotPriceHistory DescribeSubnets
        DescribeTags DescribeTransitGatewayAttachments DescribeTransitGatewayPeeringAttachments
        DescribeTransitGatewayRouteTables DescribeTransitGatewayVpcAttachments DescribeTransitGateways
        DescribeVolumeAttribute DescribeVolumeStatus DescribeVolumes DescribeVolumesModifications
        DescribeVpcAttribute DescribeVpcEndpointServiceConfigurations DescribeVpcEndpointServices
        DescribeVpcEndpoints DescribeVpcPeeringConnections DescribeVpcs DescribeVpnGateways
        GetEbsDefaultKmsKeyId GetEbsEncryptionByDefault GetImageBlockPublicAccessState
        GetInstanceMetadataDefaults GetManagedPrefixListEntries GetSnapshotBlockPublicAccessState
        SearchTransitGatewayRoutes
    """,
    "ecr": """
        DescribeImageScanFindings DescribeImages DescribePullThroughCacheRules DescribeRegistry
        DescribeRepositories GetLifecyclePolicy GetRegistryPolicy GetRegistryScanningConfiguration
        GetRepositoryPolicy ListImages ListTagsForResource
    """,
    "ecs": """
        DescribeCapacityProviders DescribeClusters DescribeContainerInstances DescribeServices
        DescribeTaskDefinition DescribeTaskSets DescribeTasks ListAccountSettings ListClusters
        ListContainerInstances ListServiceDeployments ListServices ListTagsForResource
        ListTaskDefinitionFamilies ListTaskDefinitions ListTasks
    """,
    "efs": """
        DescribeAccessPoints DescribeBackupPolicy DescribeFileSystemPolicy DescribeFileSystems
        DescribeLifecycleConfiguration DescribeMountTargetSecurityGroups DescribeMountTargets
        DescribeReplicationConfigurations DescribeTags ListTagsForResource
    """,
    "eks": """
        DescribeAccessEntry DescribeAddon DescribeAddonVersions DescribeCluster DescribeClusterVersions
        DescribeFargateProfile DescribeNodegroup DescribePodIdentityAssociation DescribeUpdate
        ListAccessEntries ListAddons ListAssociatedAccessPolicies ListClusters ListFargateProfiles
        ListIdentityProviderConfigs ListNodegroups ListPodIdentityAssociations ListTagsForResource ListUpdates
    """,
    "elasticache": """
        DescribeCacheClusters DescribeCacheEngineVersions DescribeCacheParameterGroups
        DescribeCacheSubnetGroups DescribeEvents DescribeReplicationGroups DescribeReservedCacheNodes
        DescribeServerlessCaches DescribeSnapshots ListTagsForResource
    """,
    "elb": """
        DescribeAccountLimits DescribeInstanceHealth DescribeLoadBalancerAttributes
        DescribeLoadBalancerPolicies DescribeLoadBalancerPolicyTypes DescribeLoadBalancers DescribeTags
    """,
    "elbv2": """
        DescribeAccountLimits DescribeListenerAttributes DescribeListenerCertificates DescribeListeners
        DescribeLoadBalancerAttributes DescribeLoadBalancers DescribeRules DescribeSSLPolicies DescribeTags
        DescribeTargetGroupAttributes DescribeTargetGroups DescribeTargetHealth
    """,
    "emr": "ListClusters ListInstances",
    "es": "DescribeElasticsearchDomain DescribeElasticsearchDomains ListDomainNames ListTags",
    "events": """
        DescribeEventBus DescribeRule ListArchives ListEventBuses ListRuleNamesByTarget ListRules
        ListTagsForResource ListTargetsByRule
    """,
    "firehose": "ListDeliveryStreams ListTagsForDeliveryStream",
    "glue": "GetTags ListCrawlers ListJobs ListWorkflows",
    "guardduty": "GetDetector ListDetectors ListFindings",
    "iam": """
        GetAccessKeyLastUsed GetAccountAuthorizationDetails GetAccountPasswordPolicy GetAccountSummary
        GetCredentialReport GetGroup GetGroupPolicy GetInstanceProfile GetLoginProfile
        GetOpenIDConnectProvider GetPolicy GetPolicyVersion GetRole GetRolePolicy
        GetServiceLastAccessedDetails GetUser GetUserPolicy ListAccessKeys ListAccountAliases
        ListAttachedGroupPolicies ListAttachedRolePolicies ListAttachedUserPolicies ListEntitiesForPolicy
        ListGroupPolicies ListGroups ListGroupsForUser ListInstanceProfileTags ListInstanceProfiles
        ListInstanceProfilesForRole ListMFADeviceTags ListMFADevices ListOpenIDConnectProviderTags
        ListOpenIDConnectProviders ListPolicies ListPoliciesGrantingServiceAccess ListPolicyTags
        ListPolicyVersions ListRolePolicies ListRoleTags ListRoles ListSAMLProviderTags ListSAMLProviders
        ListSSHPublicKeys ListServerCertificateTags ListServerCertificates ListServiceSpecificCredentials
        ListSigningCertificates ListUserPolicies ListUserTags ListUsers ListVirtualMFADevices
        SimulateCustomPolicy SimulatePrincipalPolicy
    """,
    "kafka": "ListClusters ListClustersV2 ListTagsForResource",
    "kinesis": """
        DescribeLimits DescribeStream DescribeStreamSummary ListShards ListStreamConsumers ListStreams
        ListTagsForStream
    """,
    "kms": """
        DescribeKey GetKeyPolicy GetKeyRotationStatus GetPublicKey ListAliases ListGrants ListKeyPolicies
        ListKeys ListResourceTags
    """,
    "lambda": """
        GetAccountSettings GetAlias GetEventSourceMapping GetFunction GetFunctionConcurrency
        GetFunctionConfiguration GetFunctionEventInvokeConfig GetFunctionUrlConfig GetLayerVersion GetPolicy
        GetProvisionedConcurrencyConfig ListAliases ListEventSourceMappings ListFunctionEventInvokeConfigs
        ListFunctionUrlConfigs ListFunctions ListLayerVersions ListLayers ListProvisionedConcurrencyConfigs
        ListTags ListVersionsByFunction
    """,
    "lambda-microvms": "ListTags",
    "logs": """
        DescribeDestinations DescribeExportTasks DescribeLogGroups DescribeLogStreams DescribeMetricFilters
        DescribeQueries DescribeQueryDefinitions DescribeResourcePolicies DescribeSubscriptionFilters
        FilterLogEvents GetLogEvents GetLogGroupFields GetQueryResults ListLogGroups ListTagsForResource
        ListTagsLogGroup
    """,
    "opensearch": "DescribeDomain DescribeDomains ListDomainNames ListTags",
    "organizations": """
        DescribeAccount DescribeOrganization DescribeOrganizationalUnit DescribePolicy
        ListAWSServiceAccessForOrganization ListAccounts ListAccountsForParent ListChildren
        ListDelegatedAdministrators ListOrganizationalUnitsForParent ListParents ListPolicies
        ListPoliciesForTarget ListRoots ListTagsForResource ListTargetsForPolicy
    """,
    "pricing": "DescribeServices GetAttributeValues GetProducts",
    "rds": """
        DescribeAccountAttributes DescribeCertificates DescribeDBClusterEndpoints
        DescribeDBClusterParameterGroups DescribeDBClusterParameters DescribeDBClusterSnapshotAttributes
        DescribeDBClusterSnapshots DescribeDBClusters DescribeDBEngineVersions
        DescribeDBInstanceAutomatedBackups DescribeDBInstances DescribeDBLogFiles DescribeDBParameterGroups
        DescribeDBParameters DescribeDBProxies DescribeDBSnapshotAttributes DescribeDBSnapshots
        DescribeDBSubnetGroups DescribeEventSubscriptions DescribeEvents DescribeGlobalClusters
        DescribeOrderableDBInstanceOptions DescribePendingMaintenanceActions DescribeReservedDBInstances
        DescribeReservedDBInstancesOfferings ListTagsForResource
    """,
    "redshift": """
        DescribeClusterSnapshots DescribeClusterSubnetGroups DescribeClusters DescribeReservedNodes
        DescribeTags
    """,
    "resource-groups": "GetGroup GetTags ListGroupResources ListGroups",
    "resourcegroupstaggingapi": "GetComplianceSummary GetResources GetTagKeys GetTagValues",
    "route53": """
        GetAccountLimit GetChange GetHealthCheck GetHealthCheckStatus GetHostedZone GetHostedZoneCount
        ListHealthChecks ListHostedZones ListHostedZonesByName ListHostedZonesByVPC ListQueryLoggingConfigs
        ListResourceRecordSets ListTagsForResource ListTagsForResources
    """,
    "s3": """
        GetBucketAccelerateConfiguration GetBucketAcl GetBucketAnalyticsConfiguration GetBucketCors
        GetBucketEncryption GetBucketIntelligentTieringConfiguration GetBucketInventoryConfiguration
        GetBucketLifecycle GetBucketLifecycleConfiguration GetBucketLocation GetBucketLogging
        GetBucketMetricsConfiguration GetBucketNotification GetBucketNotificationConfiguration
        GetBucketOwnershipControls GetBucketPolicy GetBucketPolicyStatus GetBucketReplication
        GetBucketRequestPayment GetBucketTagging GetBucketVersioning GetBucketWebsite GetObject GetObjectAcl
        GetObjectAttributes GetObjectLegalHold GetObjectLockConfiguration GetObjectRetention GetObjectTagging
        GetPublicAccessBlock HeadBucket HeadObject ListBucketAnalyticsConfigurations
        ListBucketIntelligentTieringConfigurations ListBucketInventoryConfigurations
        ListBucketMetricsConfigurations ListBuckets ListDirectoryBuckets ListMultipartUploads
        ListObjectVersions ListObjects ListObjectsV2 ListParts
    """,
    "s3control": "GetPublicAccessBlock ListAccessPoints ListJobs",
    "sagemaker": "ListDomains ListEndpoints ListModels ListNotebookInstances ListTags",
    "savingsplans": "DescribeSavingsPlans",
    "scheduler": "GetSchedule GetScheduleGroup ListScheduleGroups ListSchedules ListTagsForResource",
    "secretsmanager": "DescribeSecret GetResourcePolicy ListSecretVersionIds ListSecrets",
    "service-quotas": """
        GetAWSDefaultServiceQuota GetServiceQuota ListAWSDefaultServiceQuotas ListServiceQuotas ListServices
    """,
    "ses": "GetSendQuota GetSendStatistics ListIdentities",
    "sesv2": "GetAccount ListConfigurationSets ListEmailIdentities",
    "sns": """
        GetSubscriptionAttributes GetTopicAttributes ListSubscriptions ListSubscriptionsByTopic
        ListTagsForResource ListTopics
    """,
    "sqs": """
        GetQueueAttributes GetQueueUrl ListDeadLetterSourceQueues ListMessageMoveTasks ListQueueTags
        ListQueues
    """,
    "ssm": """
        DescribeInstanceInformation DescribeInstancePatchStates DescribeParameters ListDocuments
        ListTagsForResource
    """,
    "stepfunctions": """
        DescribeStateMachine ListActivities ListExecutions ListStateMachines ListTagsForResource
    """,
    "sts": "GetCallerIdentity",
    "wafv2": "ListIPSets ListResourcesForWebACL ListRuleGroups ListWebACLs",
}
VETTED_READS = {model: frozenset(names.split()) for model, names in _READS.items()}
# These are views of RDS's API, at the same endpoint, so a request may be for any of the three.
_SAME_API = {"docdb": "rds", "neptune": "rds"}


def is_vetted(model: str, operation: str) -> bool:
    return operation in VETTED_READS.get(_SAME_API.get(model, model), ())
