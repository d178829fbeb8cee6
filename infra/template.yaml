AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Tocsin turns events into notifications.

# Deploy with `tocsin deploy`, which puts the catalog beside each function and appends the catalog's
# subscriptions and queue policies to this text. That is why Resources must stay the last section.

Parameters:
  Architecture:
    Description: What the functions in the bundle were built for.
    Type: String
    AllowedValues: [arm64, x86_64]
    Default: arm64
  AlarmTopic:
    Description: The ARN of the SNS topic that hears of alarms.
    Type: String
    AllowedPattern: "arn:[a-z-]+:sns:[a-z0-9-]+:[0-9]{12}:[A-Za-z0-9_-]+"
    ConstraintDescription: must be the ARN of a standard SNS topic
  LogRetentionDays:
    Description: How long function logs are kept.
    Type: Number
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 3653]
    Default: 30
  MemorySize:
    Description: Megabytes for each function but the scheduler. Lambda gives CPU in proportion.
    Type: Number
    MinValue: 256
    MaxValue: 10240
    Default: 512
  UnreachedThreshold:
    Description: How many events or messages may find nobody in 15 minutes without an alarm.
    Type: Number
    MinValue: 0
    Default: 10
  AdoptedTable:
    Description: A retained or restored table to use instead of a new one. Set by --adopt-table.
    Type: String
    AllowedPattern: "([A-Za-z0-9_.-]{3,255})?"
    ConstraintDescription: must be the name of a table, or empty
    Default: ""
  AdoptedTableStream:
    Description: The ARN of that table's stream. Set by --adopt-table.
    Type: String
    AllowedPattern: "(arn:[a-z-]+:dynamodb:[a-z0-9-]+:[0-9]{12}:table/[^/]+/stream/.+)?"
    ConstraintDescription: must be the ARN of a table's stream, or empty
    Default: ""

Rules:
  AnAdoptedTableHasAStream:
    RuleCondition: !Not [!Equals [!Ref AdoptedTable, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref AdoptedTableStream, ""]]
        AssertDescription: Adopt a table with `tocsin deploy --adopt-table`, which also pauses it.

Conditions:
  MakesTable: !Equals [!Ref AdoptedTable, ""]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    MemorySize: !Ref MemorySize
    Timeout: 60
    Environment:
      Variables:
        TOCSIN_TABLE: !If [MakesTable, !Ref Table, !Ref AdoptedTable]
        TOCSIN_STACK: !Ref AWS::StackName

Outputs:
  ApiUrl:
    Description: The HTTP API, for TOCSIN_URL.
    Value: !GetAtt Api.ApiEndpoint
  IntakeQueueUrl:
    Description: Takes events straight from publishers in this account.
    Value: !Ref IntakeQueue
  FifoIntakeQueueUrl:
    Description: The same, in order within each message group.
    Value: !Ref FifoIntakeQueue
  OutcomesTopicArn:
    Description: Subscribe here to learn what became of each message.
    Value: !Ref OutcomesTopic
  DashboardName:
    Description: The CloudWatch dashboard.
    Value: !Ref Dashboard
  TableName:
    Description: Holds all state, and outlives the stack.
    Value: !If [MakesTable, !Ref Table, !Ref AdoptedTable]

Resources:
  # ---- State. `make lambda` creates this part alone and drops the table's condition, so nothing else
  # here may refer to a parameter or a condition.

  Table:
    Type: AWS::DynamoDB::Table
    Condition: MakesTable
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Sub tocsin-${AWS::StackName}
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: pk, AttributeType: S }
        - { AttributeName: sk, AttributeType: S }
        - { AttributeName: a, AttributeType: S }
        - { AttributeName: b, AttributeType: S }
        - { AttributeName: c, AttributeType: S }
        - { AttributeName: r, AttributeType: S }
        - { AttributeName: s, AttributeType: S }
        - { AttributeName: t, AttributeType: S }
        - { AttributeName: u, AttributeType: S }
        - { AttributeName: z, AttributeType: S }
      KeySchema:
        - { AttributeName: pk, KeyType: HASH }
        - { AttributeName: sk, KeyType: RANGE }
      GlobalSecondaryIndexes:
        - IndexName: timeline
          KeySchema: [{ AttributeName: a, KeyType: HASH }, { AttributeName: t, KeyType: RANGE }]
          Projection: { ProjectionType: KEYS_ONLY }
        - IndexName: tenant-timeline
          KeySchema: [{ AttributeName: b, KeyType: HASH }, { AttributeName: t, KeyType: RANGE }]
          Projection: { ProjectionType: KEYS_ONLY }
        - IndexName: recipient
          KeySchema: [{ AttributeName: r, KeyType: HASH }, { AttributeName: t, KeyType: RANGE }]
          Projection: { ProjectionType: KEYS_ONLY }
        - IndexName: correlation
          KeySchema: [{ AttributeName: c, KeyType: HASH }, { AttributeName: t, KeyType: RANGE }]
          Projection: { ProjectionType: KEYS_ONLY }
        - IndexName: state
          KeySchema: [{ AttributeName: s, KeyType: HASH }, { AttributeName: u, KeyType: RANGE }]
          Projection: { ProjectionType: KEYS_ONLY }
        - IndexName: tenant-state
          KeySchema: [{ AttributeName: z, KeyType: HASH }, { AttributeName: u, KeyType: RANGE }]
          Projection: { ProjectionType: KEYS_ONLY }
      TimeToLiveSpecification: { AttributeName: ttl, Enabled: true }
      StreamSpecification: { StreamViewType: NEW_IMAGE }
      SSESpecification: { SSEEnabled: true }
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }

  OutcomesTopic:
    Type: AWS::SNS::Topic
    Properties:
      TopicName: !Sub ${AWS::StackName}-outcomes
      KmsMasterKeyId: alias/aws/sns

  # The retrier tells the queues apart by the ends of their names. Each hides a received message for
  # six function timeouts, so that a throttled batch does not use up its receives.
  IntakeQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-intake
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: 360
      RedrivePolicy: { deadLetterTargetArn: !GetAtt IntakeDeadQueue.Arn, maxReceiveCount: 5 }

  IntakeDeadQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-intake-dead
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: 360

  FifoIntakeQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-intake.fifo
      FifoQueue: true
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: 360
      RedrivePolicy: { deadLetterTargetArn: !GetAtt FifoIntakeDeadQueue.Arn, maxReceiveCount: 5 }

  FifoIntakeDeadQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-intake-dead.fifo
      FifoQueue: true
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: 360

  WorkQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-work
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: 360
      RedrivePolicy: { deadLetterTargetArn: !GetAtt WorkDeadQueue.Arn, maxReceiveCount: 5 }

  WorkDeadQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-work-dead
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: 360

  # ---- Functions. The roles are written out because the ones SAM makes may read every queue and
  # write every log group in the account.

  DeliveryPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What it takes to claim a message, send it and record the attempt.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - dynamodb:GetItem
              - dynamodb:BatchGetItem
              - dynamodb:PutItem
              - dynamodb:UpdateItem
              - dynamodb:DeleteItem
              - dynamodb:Query
            Resource: !If
              - MakesTable
              - !GetAtt Table.Arn
              - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${AdoptedTable}
          # The catalog chooses the sender; SES refuses one that is not verified.
          - Effect: Allow
            Action: ses:SendEmail
            Resource:
              - !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:identity/*
              - !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:configuration-set/${ConfigurationSet}
          # A phone number has no ARN, so this allows SMS and nothing else.
          - Effect: Allow
            Action: sns:Publish
            NotResource: !Sub arn:${AWS::Partition}:sns:*:*:*
          # Mobile push. A topic's name has no slash, so neither pattern matches one.
          - Effect: Allow
            Action: sns:Publish
            Resource:
              - !Sub arn:${AWS::Partition}:sns:${AWS::Region}:${AWS::AccountId}:app/*
              - !Sub arn:${AWS::Partition}:sns:${AWS::Region}:${AWS::AccountId}:endpoint/*
          # The SMTP password.
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:tocsin/${AWS::StackName}/*

  Consumer:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-consumer
      Description: Turns queued events into messages and makes the first attempt.
      CodeUri: functions/consumer
      Role: !GetAtt ConsumerRole.Arn
      Environment:
        Variables:
          TOCSIN_CONFIGURATION_SET: !Ref ConfigurationSet
          TOCSIN_URL: !GetAtt Api.ApiEndpoint
      Events:
        Intake:
          Type: SQS
          Properties:
            Queue: !GetAtt IntakeQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
        FifoIntake:
          Type: SQS
          Properties:
            Queue: !GetAtt FifoIntakeQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]

  ConsumerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-consumer
      RetentionInDays: !Ref LogRetentionDays

  ConsumerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      ManagedPolicyArns: [!Ref DeliveryPolicy]
      Policies:
        - PolicyName: consumer
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ConsumerLogs.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource:
                  - !GetAtt IntakeQueue.Arn
                  - !GetAtt FifoIntakeQueue.Arn

  Retrier:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-retrier
      Description: Does the work that has come due, and drains the dead queues into the table.
      CodeUri: functions/retrier
      Role: !GetAtt RetrierRole.Arn
      Environment:
        Variables:
          TOCSIN_CONFIGURATION_SET: !Ref ConfigurationSet
          TOCSIN_URL: !GetAtt Api.ApiEndpoint
      Events:
        Work:
          Type: SQS
          Properties:
            Queue: !GetAtt WorkQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
        WorkDead:
          Type: SQS
          Properties:
            Queue: !GetAtt WorkDeadQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
        IntakeDead:
          Type: SQS
          Properties:
            Queue: !GetAtt IntakeDeadQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
        FifoIntakeDead:
          Type: SQS
          Properties:
            Queue: !GetAtt FifoIntakeDeadQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]

  RetrierLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-retrier
      RetentionInDays: !Ref LogRetentionDays

  RetrierRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      ManagedPolicyArns: [!Ref DeliveryPolicy]
      Policies:
        - PolicyName: retrier
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt RetrierLogs.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource:
                  - !GetAtt WorkQueue.Arn
                  - !GetAtt WorkDeadQueue.Arn
                  - !GetAtt IntakeDeadQueue.Arn
                  - !GetAtt FifoIntakeDeadQueue.Arn
              # A job finds its records in the indexes.
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !If
                  - MakesTable
                  - !Sub ${Table.Arn}/index/*
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${AdoptedTable}/index/*

  Ingest:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-ingest
      Description: Accepts events over HTTP.
      CodeUri: functions/ingest
      Role: !GetAtt IngestRole.Arn
      Timeout: 29

  IngestLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-ingest
      RetentionInDays: !Ref LogRetentionDays

  IngestRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      Policies:
        - PolicyName: ingest
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt IngestLogs.Arn
              # An event may cancel a message, which then leaves its lane.
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:PutItem
                  - dynamodb:UpdateItem
                  - dynamodb:DeleteItem
                  - dynamodb:Query
                Resource: !If
                  - MakesTable
                  - !GetAtt Table.Arn
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${AdoptedTable}
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:tocsin/${AWS::StackName}/*

  Admin:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-admin
      Description: Serves every other HTTP route.
      CodeUri: functions/admin
      Role: !GetAtt AdminRole.Arn
      Timeout: 29
      Environment:
        Variables:
          TOCSIN_CONFIGURATION_SET: !Ref ConfigurationSet
          TOCSIN_URL: !GetAtt Api.ApiEndpoint

  AdminLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-admin
      RetentionInDays: !Ref LogRetentionDays

  AdminRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      ManagedPolicyArns: [!Ref DeliveryPolicy]
      Policies:
        - PolicyName: admin
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt AdminLogs.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !If
                  - MakesTable
                  - !Sub ${Table.Arn}/index/*
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${AdoptedTable}/index/*

  Relay:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-relay
      Description: Turns changes in the table into queued work and outcomes.
      CodeUri: functions/relay
      Role: !GetAtt RelayRole.Arn
      Environment:
        Variables:
          TOCSIN_WORK_QUEUE_URL: !Ref WorkQueue
          TOCSIN_OUTCOMES_TOPIC_ARN: !Ref OutcomesTopic
      Events:
        Changes:
          Type: DynamoDB
          Properties:
            Stream: !If [MakesTable, !GetAtt Table.StreamArn, !Ref AdoptedTableStream]
            StartingPosition: TRIM_HORIZON
            BatchSize: 100
            FunctionResponseTypes: [ReportBatchItemFailures]
            FilterCriteria:
              Filters:
                # Events, messages, dead letters, jobs and the scheduler's heartbeat.
                - Pattern: >-
                    {"eventName": ["INSERT", "MODIFY"], "dynamodb": {"Keys": {"sk": {"S":
                    [{"prefix": "e#"}, {"prefix": "m#"}, {"prefix": "d#"}, {"prefix": "j#"},
                    {"prefix": "beat"}]}}}}

  RelayLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-relay
      RetentionInDays: !Ref LogRetentionDays

  RelayRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      Policies:
        - PolicyName: relay
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt RelayLogs.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem]
                Resource: !If
                  - MakesTable
                  - !GetAtt Table.Arn
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${AdoptedTable}
              - Effect: Allow
                Action: [dynamodb:DescribeStream, dynamodb:GetShardIterator, dynamodb:GetRecords]
                Resource: !If
                  - MakesTable
                  - !GetAtt Table.StreamArn
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${AdoptedTable}/stream/*
              # This action cannot be limited to a resource.
              - Effect: Allow
                Action: dynamodb:ListStreams
                Resource: "*"
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt WorkQueue.Arn
              - Effect: Allow
                Action: sns:Publish
                Resource: !Ref OutcomesTopic
              # The headers for the trace collector.
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:tocsin/${AWS::StackName}/*

  Scheduler:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-scheduler
      Description: Each minute, queues due work, folds the counters and reports health.
      CodeUri: functions/scheduler
      Role: !GetAtt SchedulerRole.Arn
      MemorySize: 512
      Environment:
        Variables:
          TOCSIN_WORK_QUEUE_URL: !Ref WorkQueue
          TOCSIN_OUTCOMES_TOPIC_ARN: !Ref OutcomesTopic
      # The next run is a better retry than a late copy of this one.
      EventInvokeConfig: { MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60 }
      Events:
        EveryMinute:
          Type: Schedule
          Properties:
            Schedule: rate(1 minute)

  SchedulerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-scheduler
      RetentionInDays: !Ref LogRetentionDays

  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      Policies:
        - PolicyName: scheduler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt SchedulerLogs.Arn
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:PutItem
                  - dynamodb:UpdateItem
                  - dynamodb:DeleteItem
                  - dynamodb:Query
                Resource: !If
                  - MakesTable
                  - !GetAtt Table.Arn
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${AdoptedTable}
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !If
                  - MakesTable
                  - !Sub ${Table.Arn}/index/*
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${AdoptedTable}/index/*
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt WorkQueue.Arn
              - Effect: Allow
                Action: sns:Publish
                Resource: !Ref OutcomesTopic
              # The headers for the trace collector.
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:tocsin/${AWS::StackName}/*

  # ---- What SES reports about an email. `tocsin deploy` subscribes the intake queue to the topic.

  ConfigurationSet:
    Type: AWS::SES::ConfigurationSet
    Properties:
      Name: !Sub tocsin-${AWS::StackName}

  # Not encrypted at rest: SES cannot use the key that AWS manages for SNS.
  FeedbackTopic:
    Type: AWS::SNS::Topic
    Properties:
      TopicName: !Sub ${AWS::StackName}-feedback

  FeedbackTopicPolicy:
    Type: AWS::SNS::TopicPolicy
    Properties:
      Topics: [!Ref FeedbackTopic]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: ses.amazonaws.com }
            Action: sns:Publish
            Resource: !Ref FeedbackTopic
            Condition:
              StringEquals:
                aws:SourceAccount: !Ref AWS::AccountId
              ArnEquals:
                aws:SourceArn: !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:configuration-set/${ConfigurationSet}

  FeedbackDestination:
    Type: AWS::SES::ConfigurationSetEventDestination
    # SES publishes a test message as it creates this.
    DependsOn: FeedbackTopicPolicy
    Properties:
      ConfigurationSetName: !Ref ConfigurationSet
      EventDestination:
        Name: feedback
        Enabled: true
        MatchingEventTypes: [bounce, complaint, reject]
        SnsDestination: { TopicARN: !Ref FeedbackTopic }

  # ---- HTTP API. The functions check keys and answer CORS themselves. Api must refer to no function,
  # since the functions are given its URL.

  Api:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP

  ApiStage:
    Type: AWS::ApiGatewayV2::Stage
    Properties:
      ApiId: !Ref Api
      StageName: $default
      AutoDeploy: true

  IngestRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: POST /events
      Target: !Sub integrations/${IngestIntegration}

  IngestBelowRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: POST /events/{proxy+}
      Target: !Sub integrations/${IngestIntegration}

  IngestIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt Ingest.Arn
      PayloadFormatVersion: "2.0"

  IngestPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref Ingest
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  AdminRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: $default
      Target: !Sub integrations/${AdminIntegration}

  AdminIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt Admin.Arn
      PayloadFormatVersion: "2.0"

  AdminPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref Admin
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  # ---- The dashboard. Its name holds the region, since an account's dashboards share one namespace.

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub
        - |
          {"start": "-PT3H", "widgets": [
            {"type": "text", "width": 24, "height": 1, "properties": {
              "markdown": "Start with `tocsin status` and `tocsin doctor --stack ${AWS::StackName}`. Tocsin's docs/runbook.md has an entry for each alarm."}},
            {"type": "alarm", "width": 24, "height": 3, "properties": {"title": "Alarms", "sortBy": "stateUpdatedTimestamp", "alarms": [
              "${DeadLettersAlarm.Arn}", "${SilentTypesAlarm.Arn}",
              "${UnreachedAlarm.Arn}", "${UnhealthyAlarm.Arn}",
              "${IntakeLateAlarm.Arn}", "${FifoIntakeLateAlarm.Arn}",
              "${IntakeDeadUnreadAlarm.Arn}", "${IntakeDeadStuckAlarm.Arn}",
              "${FifoIntakeDeadUnreadAlarm.Arn}", "${FifoIntakeDeadStuckAlarm.Arn}",
              "${WorkDeadUnreadAlarm.Arn}", "${WorkDeadStuckAlarm.Arn}"]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Events and messages", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["Tocsin", "Events", "Stack", "${AWS::StackName}"],
              ["Tocsin", "Attempts", "Stack", "${AWS::StackName}"],
              ["Tocsin", "Sent", "Stack", "${AWS::StackName}"]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Not delivered", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["Tocsin", "Failed", "Stack", "${AWS::StackName}"],
              ["Tocsin", "Skipped", "Stack", "${AWS::StackName}"],
              ["Tocsin", "Unreached", "Stack", "${AWS::StackName}"]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Needs attention", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["Tocsin", "DeadLetters", "Stack", "${AWS::StackName}"],
              ["Tocsin", "SilentTypes", "Stack", "${AWS::StackName}"],
              ["Tocsin", "Unhealthy", "Stack", "${AWS::StackName}"]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Oldest waiting, in seconds", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${IntakeQueue.QueueName}", {"label": "intake"}],
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${FifoIntakeQueue.QueueName}", {"label": "FIFO intake"}],
              ["Tocsin", "OverdueSeconds", "Stack", "${AWS::StackName}", {"label": "overdue work"}]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Queued", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${IntakeQueue.QueueName}", {"label": "intake"}],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${FifoIntakeQueue.QueueName}", {"label": "FIFO intake"}],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${WorkQueue.QueueName}", {"label": "work"}]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Read from dead queues", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["AWS/SQS", "NumberOfMessagesReceived", "QueueName", "${IntakeDeadQueue.QueueName}", {"label": "intake"}],
              ["AWS/SQS", "NumberOfMessagesReceived", "QueueName", "${FifoIntakeDeadQueue.QueueName}", {"label": "FIFO intake"}],
              ["AWS/SQS", "NumberOfMessagesReceived", "QueueName", "${WorkDeadQueue.QueueName}", {"label": "work"}]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Function errors", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["AWS/Lambda", "Errors", "FunctionName", "${Consumer}", {"label": "consumer"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${Retrier}", {"label": "retrier"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${Ingest}", {"label": "ingest"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${Admin}", {"label": "admin"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${Relay}", {"label": "relay"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${Scheduler}", {"label": "scheduler"}]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Function throttles", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["AWS/Lambda", "Throttles", "FunctionName", "${Consumer}", {"label": "consumer"}],
              ["AWS/Lambda", "Throttles", "FunctionName", "${Retrier}", {"label": "retrier"}],
              ["AWS/Lambda", "Throttles", "FunctionName", "${Ingest}", {"label": "ingest"}],
              ["AWS/Lambda", "Throttles", "FunctionName", "${Admin}", {"label": "admin"}],
              ["AWS/Lambda", "Throttles", "FunctionName", "${Relay}", {"label": "relay"}],
              ["AWS/Lambda", "Throttles", "FunctionName", "${Scheduler}", {"label": "scheduler"}]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Relay lag, in milliseconds", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["AWS/Lambda", "IteratorAge", "FunctionName", "${Relay}", {"label": "relay"}]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "API requests", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["AWS/ApiGateway", "Count", "ApiId", "${Api}"],
              ["AWS/ApiGateway", "4xx", "ApiId", "${Api}"],
              ["AWS/ApiGateway", "5xx", "ApiId", "${Api}"]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Table throttles", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["AWS/DynamoDB", "ReadThrottleEvents", "TableName", "${TableName}"],
              ["AWS/DynamoDB", "WriteThrottleEvents", "TableName", "${TableName}"]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "The account's SES reputation", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["AWS/SES", "Reputation.BounceRate"],
              ["AWS/SES", "Reputation.ComplaintRate"]]}},
            {"type": "log", "width": 24, "height": 8, "properties": {
              "title": "Latest errors and warnings", "region": "${AWS::Region}", "view": "table",
              "query": "SOURCE '${ConsumerLogs}' | SOURCE '${RetrierLogs}' | SOURCE '${IngestLogs}' | SOURCE '${AdminLogs}' | SOURCE '${RelayLogs}' | SOURCE '${SchedulerLogs}' | filter level in ['ERROR', 'WARN'] | fields @timestamp, @log, message, error | sort @timestamp desc | limit 50"}}
          ]}
        - TableName: !If [MakesTable, !Ref Table, !Ref AdoptedTable]

  # ---- Alarms. Each has an entry in docs/runbook.md, under its own name.

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-dead-letters
      AlarmDescription: >-
        Some input could not be processed. Run `tocsin dlq list`.
        See Tocsin's docs/runbook.md#dead-letters
      Namespace: Tocsin
      MetricName: DeadLetters
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }]
      Statistic: Maximum
      Period: 60
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: ignore
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  SilentTypesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-silent-types
      AlarmDescription: >-
        A type has not arrived within its expect_every. Ask GET /event-types.
        See Tocsin's docs/runbook.md#silent-types
      Namespace: Tocsin
      MetricName: SilentTypes
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }]
      Statistic: Maximum
      Period: 60
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: ignore
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  UnreachedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-unreached
      AlarmDescription: >-
        Events are finding nobody to tell. A publisher may have renamed a field.
        See Tocsin's docs/runbook.md#unreached
      Namespace: Tocsin
      MetricName: Unreached
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }]
      Statistic: Sum
      Period: 900
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref UnreachedThreshold
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  UnhealthyAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-unhealthy
      AlarmDescription: >-
        Work is not moving, or the scheduler is silent. Run `tocsin status`.
        See Tocsin's docs/runbook.md#unhealthy
      Namespace: Tocsin
      MetricName: Unhealthy
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }]
      Statistic: Maximum
      Period: 60
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 5
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  IntakeLateAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-intake-late
      AlarmDescription: >-
        An event has been queued for over 15 minutes. Read the consumer's log.
        See Tocsin's docs/runbook.md#intake-late
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt IntakeQueue.QueueName }]
      Statistic: Maximum
      Period: 60
      ComparisonOperator: GreaterThanThreshold
      Threshold: 900
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  FifoIntakeLateAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-fifo-intake-late
      AlarmDescription: >-
        An event has been queued for over 15 minutes. Read the consumer's log.
        See Tocsin's docs/runbook.md#fifo-intake-late
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt FifoIntakeQueue.QueueName }]
      Statistic: Maximum
      Period: 60
      ComparisonOperator: GreaterThanThreshold
      Threshold: 900
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  # Two for each dead queue. A message that the retrier keeps failing to store is in flight nearly
  # all the time, so neither the visible count nor the age metric shows it.

  IntakeDeadUnreadAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-intake-dead-unread
      AlarmDescription: >-
        The retrier is not reading this queue. Run `tocsin doctor`.
        See Tocsin's docs/runbook.md#intake-dead-unread
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt IntakeDeadQueue.QueueName }]
      Statistic: Maximum
      Period: 60
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 15
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  IntakeDeadStuckAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-intake-dead-stuck
      AlarmDescription: >-
        The retrier cannot store what this queue holds. Read its log.
        See Tocsin's docs/runbook.md#intake-dead-stuck
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesNotVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt IntakeDeadQueue.QueueName }]
      Statistic: Maximum
      Period: 60
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 15
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  FifoIntakeDeadUnreadAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-fifo-intake-dead-unread
      AlarmDescription: >-
        The retrier is not reading this queue. Run `tocsin doctor`.
        See Tocsin's docs/runbook.md#fifo-intake-dead-unread
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt FifoIntakeDeadQueue.QueueName }]
      Statistic: Maximum
      Period: 60
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 15
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  FifoIntakeDeadStuckAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-fifo-intake-dead-stuck
      AlarmDescription: >-
        The retrier cannot store what this queue holds. Read its log.
        See Tocsin's docs/runbook.md#fifo-intake-dead-stuck
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesNotVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt FifoIntakeDeadQueue.QueueName }]
      Statistic: Maximum
      Period: 60
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 15
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  WorkDeadUnreadAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-work-dead-unread
      AlarmDescription: >-
        The retrier is not reading this queue. Run `tocsin doctor`.
        See Tocsin's docs/runbook.md#work-dead-unread
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt WorkDeadQueue.QueueName }]
      Statistic: Maximum
      Period: 60
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 15
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  WorkDeadStuckAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-work-dead-stuck
      AlarmDescription: >-
        The retrier cannot store what this queue holds. Read its log.
        See Tocsin's docs/runbook.md#work-dead-stuck
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesNotVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt WorkDeadQueue.QueueName }]
      Statistic: Maximum
      Period: 60
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 15
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]
