CREATE TABLE public.agents (
    id text NOT NULL,
    server text NOT NULL,
    pid integer NOT NULL,
    boot text NOT NULL,
    role text NOT NULL,
    plans boolean NOT NULL,
    workers integer NOT NULL,
    started double precision NOT NULL,
    seen double precision NOT NULL,
    stopped double precision,
    lease double precision NOT NULL,
    tree text,
    leads boolean
);
CREATE TABLE public.alarms (
    series text NOT NULL,
    slot text NOT NULL,
    kind text NOT NULL
);
CREATE TABLE public.audit (
    id bigint NOT NULL,
    at double precision NOT NULL,
    who text NOT NULL,
    action text NOT NULL,
    target text NOT NULL
);
CREATE SEQUENCE public.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.audit_id_seq OWNED BY public.audit.id;
CREATE TABLE public.changes (
    id bigint NOT NULL,
    series text NOT NULL,
    at double precision NOT NULL,
    standing text NOT NULL
);
CREATE SEQUENCE public.changes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.changes_id_seq OWNED BY public.changes.id;
CREATE TABLE public.counters (
    name text NOT NULL,
    value bigint NOT NULL
);
CREATE TABLE public.cursors (
    series text NOT NULL,
    cursor text NOT NULL,
    stretches text
);
CREATE TABLE public.drains (
    server text NOT NULL
);
CREATE TABLE public.errands (
    id bigint NOT NULL,
    kind text NOT NULL,
    channel text NOT NULL,
    created double precision NOT NULL,
    not_before double precision,
    attempts integer NOT NULL,
    agent text,
    payload text NOT NULL
);
CREATE SEQUENCE public.errands_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.errands_id_seq OWNED BY public.errands.id;
CREATE TABLE public.features (
    name text NOT NULL,
    activated double precision NOT NULL
);
CREATE TABLE public.jobs (
    id bigint NOT NULL,
    series text NOT NULL,
    slot text NOT NULL,
    name text NOT NULL,
    category text NOT NULL,
    site text,
    schedule text,
    database text,
    source text NOT NULL,
    priority integer NOT NULL,
    sync boolean NOT NULL,
    serial boolean NOT NULL,
    mutex text,
    pinned text,
    policy text NOT NULL,
    due bigint,
    previous bigint,
    created double precision NOT NULL,
    ready_at double precision NOT NULL,
    stage integer,
    attempt integer NOT NULL,
    ordinal bigint,
    agent text,
    server text,
    cancel boolean,
    outcome text,
    reason text,
    started double precision,
    ended double precision,
    processed bigint,
    total bigint,
    skips bigint,
    last_due bigint,
    messages text,
    result text,
    spec text
);
CREATE TABLE public.logs (
    job bigint NOT NULL,
    start bigint NOT NULL,
    stop bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.schedules (
    series text NOT NULL,
    key text NOT NULL,
    place text NOT NULL,
    name text NOT NULL,
    digest text NOT NULL,
    standing text,
    removed double precision,
    properties text,
    spec text
);
CREATE TABLE public.switches (
    target text NOT NULL,
    enabled boolean NOT NULL,
    at double precision NOT NULL,
    revision bigint NOT NULL
);
CREATE TABLE public.tasktree_format (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.work_items (
    id bigint NOT NULL,
    type text NOT NULL,
    key text,
    state text NOT NULL,
    added double precision NOT NULL,
    deliver_at double precision,
    attempts integer NOT NULL,
    job bigint,
    tried text,
    error text,
    payload text NOT NULL
);
CREATE SEQUENCE public.work_items_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.work_items_id_seq OWNED BY public.work_items.id;
ALTER TABLE ONLY public.audit ALTER COLUMN id SET DEFAULT nextval('public.audit_id_seq'::regclass);
ALTER TABLE ONLY public.changes ALTER COLUMN id SET DEFAULT nextval('public.changes_id_seq'::regclass);
ALTER TABLE ONLY public.errands ALTER COLUMN id SET DEFAULT nextval('public.errands_id_seq'::regclass);
ALTER TABLE ONLY public.work_items ALTER COLUMN id SET DEFAULT nextval('public.work_items_id_seq'::regclass);
INSERT INTO public.agents VALUES ('3fb1b9bd8fcc513f', 'web-1', 9284, 'an earlier boot', 'service', true, 8, 1798793498.383078, 1798793504.51678, NULL, 20, 'ed02e26d8298', true);
INSERT INTO public.audit VALUES (1, 1798793504.80325, 'operator', 'disable', '/sitecore/system/Tasks/Schedules/Off');
INSERT INTO public.audit VALUES (2, 1798793505.273029, 'operator', 'run', '/sitecore/system/Tasks/Schedules/Orders');
INSERT INTO public.audit VALUES (3, 1798793505.296004, 'operator', 'run', '/sitecore/system/Tasks/Schedules/Count');
INSERT INTO public.changes VALUES (1, 'df79c5d1b7b6', 1798793498.567299, '{"status":"active","schedule":"9000d","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (2, '06a86254cb5c', 1798793498.567299, '{"status":"active","schedule":"9000d","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (3, '09c8cdb29000', 1798793498.567299, '{"status":"active","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (4, '24f7b93a2f77', 1798793498.567299, '{"status":"active","schedule":"9000d","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (5, '09c8cdb29000', 1798793504.820489, '{"status":"disabled","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.counters VALUES ('pruned', 1798793499);
INSERT INTO public.counters VALUES ('ordinal', 9);
INSERT INTO public.counters VALUES ('deliveries mended', 1798793504);
INSERT INTO public.counters VALUES ('switch', 1);
INSERT INTO public.counters VALUES ('job', 17);
INSERT INTO public.cursors VALUES ('df79c5d1b7b6', '{"last_run":1798793498,"done":1798793498,"seen":1798793498,"rule":-3836444292}', NULL);
INSERT INTO public.cursors VALUES ('06a86254cb5c', '{"done":1798793498,"seen":1798793498,"rule":-3836444292}', '{"": [7, "no work items were waiting"]}');
INSERT INTO public.cursors VALUES ('24f7b93a2f77', '{"last_run":1798793498,"done":1798793498,"seen":1798793498,"rule":-3836444292}', NULL);
INSERT INTO public.cursors VALUES ('09c8cdb29000', '{"done":1798793498,"seen":1798793498,"rule":3007878384,"disabled":true}', NULL);
INSERT INTO public.jobs VALUES (5, 'job:cancelled', '', 'cancelled', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{}', NULL, NULL, 1798793497.606977, 4102444800, NULL, 1, 1, NULL, NULL, NULL, 'cancelled', 'cancelled by a program', NULL, 1798793497.60895, NULL, NULL, NULL, NULL, NULL, NULL, '{"type":"site_code","method":"job","arguments":["cancelled"],"properties":{}}');
INSERT INTO public.jobs VALUES (7, '06a86254cb5c', '', 'Idle', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Idle', 'master', 'schedule', 2, true, true, NULL, NULL, '{}', 1798793498, NULL, 1798793498.728672, 0, NULL, 0, 2, NULL, NULL, NULL, 'skipped', 'no work items were waiting', NULL, 1798793498.728672, NULL, NULL, 1, 1798793498, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (1, 'job:done', '', 'done', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{}', NULL, NULL, 1798793497.575178, 1798793497.575178, NULL, 1, 3, '3fb1b9bd8fcc513f', 'web-1', NULL, 'succeeded', NULL, 1798793498.4814477, 1798793498.7866285, NULL, NULL, NULL, NULL, NULL, '{"name":"done"}', '{"type":"site_code","method":"job","arguments":["done"],"properties":{}}');
INSERT INTO public.jobs VALUES (2, 'job:broken', '', 'broken', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{}', NULL, NULL, 1798793497.59282, 1798793497.59282, NULL, 1, 4, '3fb1b9bd8fcc513f', 'web-1', NULL, 'failed', 'Łódź is away', 1798793498.4816055, 1798793498.8348691, NULL, NULL, NULL, NULL, NULL, NULL, '{"type":"site_code","method":"fail","arguments":["broken"],"properties":{}}');
INSERT INTO public.jobs VALUES (4, 'job:crashes', '', 'crashes', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{}', NULL, NULL, 1798793497.602537, 1798793497.602537, NULL, 1, 5, '3fb1b9bd8fcc513f', 'web-1', NULL, 'failed', 'its worker exited with code 3', 1798793498.5024858, 1798793498.835249, NULL, NULL, NULL, NULL, NULL, NULL, '{"type":"site_code","method":"crash","arguments":["crashes"],"properties":{}}');
INSERT INTO public.jobs VALUES (8, 'df79c5d1b7b6', '', 'Count', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Count', 'master', 'schedule', 2, true, true, NULL, NULL, '{}', 1798793498, NULL, 1798793498.728672, 1798793498, NULL, 1, 6, '3fb1b9bd8fcc513f', 'web-1', NULL, 'succeeded', NULL, 1798793498.859917, 1798793498.8712783, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (9, '24f7b93a2f77', '', 'Orders', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Orders', 'master', 'schedule', 2, true, true, NULL, NULL, '{}', 1798793498, NULL, 1798793498.728672, 1798793498, NULL, 1, 7, '3fb1b9bd8fcc513f', 'web-1', NULL, 'failed', '1 work item failed: item 1: bad order', 1798793498.8879685, 1798793499.3625057, 1, 1, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (6, 'job:retried', '', 'retried', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{"retries":1,"retry_delay":4}', NULL, NULL, 1798793497.614606, 1798793502.824642, NULL, 2, 8, '3fb1b9bd8fcc513f', 'web-1', NULL, 'succeeded', NULL, 1798793502.841674, 1798793502.8431299, NULL, NULL, NULL, NULL, NULL, NULL, '{"type":"site_code","method":"fail_once","arguments":["retried"],"properties":{}}');
INSERT INTO public.jobs VALUES (3, 'job:slow', '', 'slow', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{"timeout":0.5}', NULL, NULL, 1798793497.597928, 1798793497.597928, NULL, 1, 9, '3fb1b9bd8fcc513f', 'web-1', NULL, 'timed_out', 'it ran longer than its timeout of 0.5 s', 1798793498.482526, 1798793503.9907994, NULL, NULL, NULL, NULL, NULL, NULL, '{"type":"site_code","method":"sleep","arguments":["slow"],"properties":{}}');
INSERT INTO public.jobs VALUES (10, 'job:running', '', 'running', 'job', NULL, NULL, NULL, 'api', 2, false, true, 'm', NULL, '{}', NULL, NULL, 1798793505.007789, 1798793505.007789, 4, 1, NULL, '3fb1b9bd8fcc513f', 'web-1', NULL, NULL, NULL, 1798793505.110404, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"type":"site_code","method":"sleep","arguments":["running"],"properties":{}}');
INSERT INTO public.jobs VALUES (11, 'job:waits to retry', '', 'waits to retry', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{"retries":1,"retry_delay":3}', NULL, NULL, 1798793505.129452, 1798793508.171325, 0, 2, NULL, NULL, NULL, NULL, NULL, 'attempt 1 failed: not yet', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"type":"site_code","method":"fail_once","arguments":["waits to retry"],"properties":{}}');
INSERT INTO public.jobs VALUES (12, 'job:first', '', 'first', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{}', NULL, NULL, 1798793505.218208, 1798793505.218208, 2, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"type":"site_code","method":"job","arguments":["first"],"properties":{}}');
INSERT INTO public.jobs VALUES (13, 'job:first', '', 'first', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{}', NULL, NULL, 1798793505.222825, 1798793505.222825, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"type":"site_code","method":"job","arguments":["first"],"properties":{}}');
INSERT INTO public.jobs VALUES (14, 'job:behind the mutex', '', 'behind the mutex', 'job', NULL, NULL, NULL, 'api', 2, false, true, 'm', NULL, '{}', NULL, NULL, 1798793505.22502, 1798793505.22502, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"type":"site_code","method":"job","arguments":["behind the mutex"],"properties":{}}');
INSERT INTO public.jobs VALUES (15, 'job:later', '', 'later', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{}', NULL, NULL, 1798793505.227454, 4102444800, 0, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"type":"site_code","method":"job","arguments":["later"],"properties":{}}');
INSERT INTO public.jobs VALUES (16, '24f7b93a2f77', '', 'Orders', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Orders', 'master', 'manual', 2, true, true, NULL, NULL, '{}', NULL, 1798793498, 1798793505.273029, 1798793505.273029, 2, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"type":"site_code","method":"Orders","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Orders","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Orders.yaml","serialized":false,"writable":true,"fields":{"Command":"Orders","Schedule":"9000d","Work item type":"order"}},"command":{"path":"/sitecore/system/Tasks/Commands/Orders","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Orders.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Orders"}},"properties":{},"work":"order"}');
INSERT INTO public.jobs VALUES (17, 'df79c5d1b7b6', '', 'Count', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Count', 'master', 'manual', 2, true, true, NULL, NULL, '{}', NULL, 1798793498, 1798793505.296004, 1798793505.296004, 2, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"type":"site_code","method":"Count","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Count","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Count.yaml","serialized":false,"writable":true,"fields":{"Command":"Count","Schedule":"9000d"}},"command":{"path":"/sitecore/system/Tasks/Commands/Count","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Count.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Count"}},"properties":{}}');
INSERT INTO public.logs VALUES (1, 0, 12, '\x6c6f67206f6620646f6e650a');
INSERT INTO public.logs VALUES (6, 0, 263, '\x54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f782f736974655f636f64652e7079222c206c696e652032392c20696e206661696c5f6f6e63650a2020202069662063757272656e745f6a6f6228292e617474656d7074203d3d20313a207261697365205461736b747265654572726f7228226e6f742079657422290a20202020202020202020202020202020202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a206e6f74207965740a');
INSERT INTO public.logs VALUES (6, 263, 291, '\x5b617474656d70742031206661696c65643a206e6f74207965745d0a');
INSERT INTO public.logs VALUES (2, 0, 249, '\x54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f782f736974655f636f64652e7079222c206c696e652032372c20696e206661696c0a20202020646566206661696c286e616d65293a207261697365205461736b747265654572726f722822c581c3b364c5ba206973206177617922290a20202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a20c581c3b364c5ba20697320617761790a');
INSERT INTO public.logs VALUES (9, 0, 368, '\x576f726b206974656d20312c20617474656d707420313a0a54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f782f736974655f636f64652e7079222c206c696e652034302c20696e204f72646572730a202020206966206974656d2e7061796c6f6164203d3d2022706f69736f6e2220616e64206974656d2e617474656d7074203d3d20313a207261697365205461736b747265654572726f722822626164206f7264657222290a202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a20626164206f726465720a3120776f726b206974656d206661696c65643a206974656d20313a20626164206f726465720a');
INSERT INTO public.logs VALUES (11, 0, 263, '\x54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f782f736974655f636f64652e7079222c206c696e652032392c20696e206661696c5f6f6e63650a2020202069662063757272656e745f6a6f6228292e617474656d7074203d3d20313a207261697365205461736b747265654572726f7228226e6f742079657422290a20202020202020202020202020202020202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a206e6f74207965740a');
INSERT INTO public.logs VALUES (11, 263, 291, '\x5b617474656d70742031206661696c65643a206e6f74207965745d0a');
INSERT INTO public.schedules VALUES ('df79c5d1b7b6', 'master:/sitecore/system/tasks/schedules/count', 'master:/sitecore/system/tasks/schedules/count', 'Count', 'e2a569dbb89a5e28d5e5d2c2518c61f4', '{"status":"active","schedule":"9000d","zone":"UTC","holidays":null,"on_holiday":"skip"}', NULL, '{"runs":[1,null]}', '{"type":"site_code","method":"Count","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Count","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Count.yaml","serialized":false,"writable":true,"fields":{"Command":"Count","Schedule":"9000d"}},"command":{"path":"/sitecore/system/Tasks/Commands/Count","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Count.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Count"}},"properties":{}}');
INSERT INTO public.schedules VALUES ('09c8cdb29000', 'master:/sitecore/system/tasks/schedules/off', 'master:/sitecore/system/tasks/schedules/off', 'Off', 'ba04c706b45f0bea30ddab8d5aed3fe1', '{"status":"disabled","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}', NULL, NULL, '{"type":"site_code","method":"record","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Off","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Off.yaml","serialized":false,"writable":true,"fields":{"Command":"Record","Schedule":"0 0 29 2 *"}},"command":{"path":"/sitecore/system/Tasks/Commands/Record","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Record.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"record"}},"properties":{}}');
INSERT INTO public.schedules VALUES ('06a86254cb5c', 'master:/sitecore/system/tasks/schedules/idle', 'master:/sitecore/system/tasks/schedules/idle', 'Idle', '25e88c20f9bec7a1152111b9b2623d88', '{"status":"active","schedule":"9000d","zone":"UTC","holidays":null,"on_holiday":"skip"}', NULL, NULL, '{"type":"site_code","method":"Orders","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Idle","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Idle.yaml","serialized":false,"writable":true,"fields":{"Command":"Orders","Schedule":"9000d","Work item type":"none"}},"command":{"path":"/sitecore/system/Tasks/Commands/Orders","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Orders.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Orders"}},"properties":{},"work":"none"}');
INSERT INTO public.schedules VALUES ('24f7b93a2f77', 'master:/sitecore/system/tasks/schedules/orders', 'master:/sitecore/system/tasks/schedules/orders', 'Orders', '0f428f35af8c706d47753e220b79262a', '{"status":"active","schedule":"9000d","zone":"UTC","holidays":null,"on_holiday":"skip"}', NULL, NULL, '{"type":"site_code","method":"Orders","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Orders","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Orders.yaml","serialized":false,"writable":true,"fields":{"Command":"Orders","Schedule":"9000d","Work item type":"order"}},"command":{"path":"/sitecore/system/Tasks/Commands/Orders","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Orders.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Orders"}},"properties":{},"work":"order"}');
INSERT INTO public.switches VALUES ('09c8cdb29000', false, 1798793504.80325, 1);
INSERT INTO public.tasktree_format VALUES ('0001');
INSERT INTO public.work_items VALUES (1, 'order', NULL, 'waiting', 1798793497.572514, NULL, 1, NULL, '9.1', 'bad order', '"poison"');
INSERT INTO public.work_items VALUES (2, 'order', NULL, 'waiting', 1798793505.229152, NULL, 0, NULL, NULL, NULL, '1');
INSERT INTO public.work_items VALUES (3, 'order', NULL, 'waiting', 1798793505.229152, NULL, 0, NULL, NULL, NULL, '2');
INSERT INTO public.work_items VALUES (4, 'order', NULL, 'waiting', 1798793505.229152, NULL, 0, NULL, NULL, NULL, '3');
SELECT pg_catalog.setval('public.audit_id_seq', 3, true);
SELECT pg_catalog.setval('public.changes_id_seq', 5, true);
SELECT pg_catalog.setval('public.errands_id_seq', 8, true);
SELECT pg_catalog.setval('public.work_items_id_seq', 4, true);
ALTER TABLE ONLY public.agents
    ADD CONSTRAINT agents_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.alarms
    ADD CONSTRAINT alarms_pkey PRIMARY KEY (series, slot, kind);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.counters
    ADD CONSTRAINT counters_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.cursors
    ADD CONSTRAINT cursors_pkey PRIMARY KEY (series);
ALTER TABLE ONLY public.drains
    ADD CONSTRAINT drains_pkey PRIMARY KEY (server);
ALTER TABLE ONLY public.errands
    ADD CONSTRAINT errands_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.features
    ADD CONSTRAINT features_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (job, start);
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_key_key UNIQUE (key);
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (series);
ALTER TABLE ONLY public.switches
    ADD CONSTRAINT switches_pkey PRIMARY KEY (target);
ALTER TABLE ONLY public.tasktree_format
    ADD CONSTRAINT tasktree_format_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.work_items
    ADD CONSTRAINT work_items_pkey PRIMARY KEY (id);
CREATE INDEX errands_by_turn ON public.errands USING btree (kind, id);
CREATE INDEX history_by_series ON public.jobs USING btree (series, ordinal) WHERE (ordinal IS NOT NULL);
CREATE INDEX history_in_order ON public.jobs USING btree (ordinal) WHERE (ordinal IS NOT NULL);
CREATE INDEX ix_agents_stopped ON public.agents USING btree (stopped);
CREATE INDEX ix_changes_series ON public.changes USING btree (series);
CREATE INDEX ix_schedules_digest ON public.schedules USING btree (digest);
CREATE INDEX ix_schedules_place ON public.schedules USING btree (place);
CREATE INDEX jobs_by_lane ON public.jobs USING btree (series, slot, stage, priority DESC, id) WHERE (stage IS NOT NULL);
CREATE INDEX jobs_by_mutex ON public.jobs USING btree (mutex, stage, priority DESC, ready_at, id) WHERE ((stage IS NOT NULL) AND (mutex IS NOT NULL));
CREATE INDEX jobs_by_server ON public.jobs USING btree (pinned) WHERE ((stage IS NOT NULL) AND (pinned IS NOT NULL));
CREATE INDEX jobs_by_turn ON public.jobs USING btree (stage, sync, priority DESC, ready_at, id) WHERE (stage IS NOT NULL);
CREATE INDEX work_by_job ON public.work_items USING btree (job) WHERE (job IS NOT NULL);
CREATE INDEX work_by_key ON public.work_items USING btree (type, key) WHERE (key IS NOT NULL);
CREATE INDEX work_by_turn ON public.work_items USING btree (type, state, id);
