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
    leads boolean,
    tags text,
    problem text
);
CREATE TABLE public.alarms (
    series text NOT NULL,
    slot text NOT NULL,
    kind text NOT NULL,
    since double precision,
    seen double precision,
    told double precision,
    job bigint,
    message text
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
    server text NOT NULL,
    since double precision,
    resumed double precision
);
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
    cause text,
    started double precision,
    ended double precision,
    processed bigint,
    total bigint,
    skips bigint,
    last_due bigint,
    messages text,
    result text,
    spec text,
    pool text,
    unblocked double precision,
    waits text,
    awaits bigint,
    cpu_seconds double precision,
    peak_memory bigint,
    shown_result text,
    traceback text,
    overrides text
);
CREATE TABLE public.links (
    job bigint NOT NULL,
    name text NOT NULL,
    upstream bigint NOT NULL,
    exact boolean NOT NULL,
    always boolean NOT NULL
);
CREATE TABLE public.logs (
    job bigint NOT NULL,
    start bigint NOT NULL,
    stop bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.outbox (
    id bigint NOT NULL,
    kind text NOT NULL,
    channel text NOT NULL,
    created double precision NOT NULL,
    not_before double precision,
    attempts integer NOT NULL,
    agent text,
    payload text NOT NULL
);
CREATE SEQUENCE public.outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.outbox_id_seq OWNED BY public.outbox.id;
CREATE TABLE public.pools (
    name text NOT NULL,
    size integer NOT NULL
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
    spec text,
    audience text,
    command text,
    made_from text
);
CREATE TABLE public.switches (
    target text NOT NULL,
    enabled boolean NOT NULL,
    at double precision NOT NULL,
    revision bigint NOT NULL,
    until double precision,
    by_folder boolean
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
    payload text NOT NULL,
    suspect boolean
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
ALTER TABLE ONLY public.outbox ALTER COLUMN id SET DEFAULT nextval('public.outbox_id_seq'::regclass);
ALTER TABLE ONLY public.work_items ALTER COLUMN id SET DEFAULT nextval('public.work_items_id_seq'::regclass);
INSERT INTO public.agents VALUES ('3808b12681a72d57', 'web-1', 16981, '00000000-0000-0000-0000-000000000000', 'service', true, 8, 1798874173.8715725, 1798874180.113182, NULL, 20, '040d86d02c8b', true, NULL, NULL);
INSERT INTO public.alarms VALUES ('4de1ad11da2c', '', 'failing', 1798874175.8259225, 1798874175.8259225, NULL, 4, '{"code":"error","text":"no rows"}');
INSERT INTO public.alarms VALUES ('34e36639339e', '', 'failing', 1798874180.2952008, 1798874180.2952008, NULL, 8, '{"code":"error","text":"5 work items failed: item 1: bad order; item 1: bad order; item 1: bad order"}');
INSERT INTO public.audit VALUES (1, 1798874175.621334, 'root', 'run', '/sitecore/system/Tasks/Schedules/Extract, and its chain');
INSERT INTO public.audit VALUES (2, 1798874176.832048, 'root', 'backfill', '/sitecore/system/Tasks/Schedules/Recovered: 2 runs, due 2020-01-01 02:00 UTC to 2021-01-01 02:00 UTC');
INSERT INTO public.audit VALUES (3, 1798874179.069216, 'root', 'disable', '/sitecore/system/Tasks/Schedules/Off');
INSERT INTO public.changes VALUES (1, '3735f59c45e6', 1798874174.233144, '{"status":"active","schedule":"9000d","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (2, '4de1ad11da2c', 1798874174.233144, '{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (3, 'fd37edcea64f', 1798874174.233144, '{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (4, 'c96760b9e5ea', 1798874174.233144, '{"status":"active","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (5, '34e36639339e', 1798874174.233144, '{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (6, 'c1890ec47826', 1798874174.233144, '{"status":"active","schedule":"20200101|20220101|127|0 2 1 1 *","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (7, 'c96760b9e5ea', 1798874179.342443, '{"status":"disabled","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.counters VALUES ('procrastinate migration', 3040050);
INSERT INTO public.counters VALUES ('pruned', 1798874175);
INSERT INTO public.counters VALUES ('log bytes gone', 0);
INSERT INTO public.counters VALUES ('switch', 1);
INSERT INTO public.counters VALUES ('log bytes written', 2336);
INSERT INTO public.counters VALUES ('ordinal', 8);
INSERT INTO public.counters VALUES ('job', 12);
INSERT INTO public.cursors VALUES ('3735f59c45e6', '{"last_run":1798874174,"done":1798874174,"seen":1798874174,"rule":-3836444292}', NULL);
INSERT INTO public.cursors VALUES ('4de1ad11da2c', '{"done":1798874173,"fresh":true,"seen":1798874174}', NULL);
INSERT INTO public.cursors VALUES ('c1890ec47826', '{"done":1798874174,"seen":1798874174,"rule":2895659737}', NULL);
INSERT INTO public.cursors VALUES ('fd37edcea64f', '{"done":1798874173,"fresh":true,"seen":1798874174}', NULL);
INSERT INTO public.cursors VALUES ('c96760b9e5ea', '{"done":1798874174,"seen":1798874174,"rule":3007878384,"disabled":true}', NULL);
INSERT INTO public.cursors VALUES ('34e36639339e', '{"last_run":1798874179,"done":1798874173,"fresh":true,"seen":1798874174}', NULL);
INSERT INTO public.jobs VALUES (1, '3735f59c45e6', '', 'Count', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Count', 'master', 'schedule', 2, true, true, NULL, NULL, '{"type":"site_code","method":"Count"}', 1798874174, NULL, 1798874174.380402, 1798874174, NULL, 1, 1, '3808b12681a72d57', 'web-1', NULL, 'succeeded', NULL, 1798874174.504123, 1798874174.5193374, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0.009805, 20398080, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (2, 'job:done', '', 'done', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{"type":"site_code","method":"job"}', NULL, NULL, 1798874174.760366, 1798874174.760366, NULL, 1, 2, '3808b12681a72d57', 'web-1', NULL, 'succeeded', NULL, 1798874174.817185, 1798874174.8335805, NULL, NULL, NULL, NULL, NULL, '{"name":"done"}', '{"kind":"job","type":"site_code","method":"job","arguments":["done"]}', NULL, NULL, NULL, NULL, 0.006674, 20434944, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (3, 'job:broken', '', 'broken', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{"type":"site_code","method":"fail"}', NULL, NULL, 1798874174.869742, 1798874174.869742, NULL, 1, 3, '3808b12681a72d57', 'web-1', NULL, 'failed', '{"code":"error","text":"Łódź is away"}', 1798874174.9167266, 1798874174.9330306, NULL, NULL, NULL, NULL, NULL, NULL, '{"kind":"job","type":"site_code","method":"fail","arguments":["broken"]}', NULL, NULL, NULL, NULL, 0.007409, 20623360, NULL, 'Traceback (most recent call last):
  File "/srv/site/site_code.py", line 28, in fail
    def fail(name): raise TasktreeError("Łódź is away")
                    ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tasktree.errors.TasktreeError: Łódź is away
', NULL);
INSERT INTO public.jobs VALUES (4, '4de1ad11da2c', '', 'Extract', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Extract', 'master', 'manual', 2, true, true, NULL, NULL, '{"type":"site_code","method":"Extract"}', NULL, NULL, 1798874175.621334, 1798874175.621334, NULL, 1, 4, '3808b12681a72d57', 'web-1', NULL, 'failed', '{"code":"error","text":"no rows"}', 1798874175.8129072, 1798874175.8259225, NULL, NULL, NULL, NULL, NULL, NULL, '{"kind":"schedule","type":"site_code","method":"Extract","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Extract","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Extract.yaml","serialized":false,"writable":true,"fields":{"Command":"Extract"}},"command":{"path":"/sitecore/system/Tasks/Commands/Extract","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Extract.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Extract"}}}', NULL, 1798874175.621334, NULL, NULL, 0.01057, 20598784, NULL, 'Traceback (most recent call last):
  File "/srv/site/site_code.py", line 36, in Extract
    if not os.path.exists(os.path.join(HOME, "mended")): raise TasktreeError("no rows")
                                                         ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tasktree.errors.TasktreeError: no rows
', NULL);
INSERT INTO public.jobs VALUES (9, 'job:running', '', 'running', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{"type":"site_code","method":"sleep"}', NULL, NULL, 1798874181.21376, 1798874181.21376, 5, 1, NULL, '3808b12681a72d57', 'web-1', NULL, NULL, NULL, 1798874181.286203, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"kind":"job","type":"site_code","method":"sleep","arguments":["running"]}', 'reports', 1798874181.21376, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (10, 'job:behind the pool', '', 'behind the pool', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{"type":"site_code","method":"job"}', NULL, NULL, 1798874181.338098, 1798874181.338098, 2, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"kind":"job","type":"site_code","method":"job","arguments":["behind the pool"]}', 'reports', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (11, 'job:queued', '', 'queued', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{"type":"site_code","method":"job"}', NULL, NULL, 1798874181.54899, 1798874181.54899, 3, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"kind":"job","type":"site_code","method":"job","arguments":["queued"]}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (12, 'job:later', '', 'later', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{"type":"site_code","method":"job"}', NULL, NULL, 1798874181.633974, 4070908800, 0, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"kind":"job","type":"site_code","method":"job","arguments":["later"]}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (5, 'fd37edcea64f', '', 'Load', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Load', 'master', 'manual', 2, true, true, NULL, NULL, '{"step":["skip","once",null],"type":"site_code","method":"Load"}', NULL, NULL, 1798874175.621334, 1798874175.621334, NULL, 1, 5, NULL, NULL, NULL, 'skipped', '{"code":"upstream","upstream":"Extract","state":"failed","job":"78dde6e5fc","at":1798874175.8259225}', NULL, 1798874175.828825, NULL, NULL, NULL, NULL, NULL, NULL, '{"kind":"schedule","type":"site_code","method":"Load","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Load","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Load.yaml","serialized":false,"writable":true,"fields":{"Command":"Load","After":"Extract"}},"command":{"path":"/sitecore/system/Tasks/Commands/Load","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Load.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Load"}}}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (6, 'c1890ec47826', '', 'Recovered', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Recovered', 'master', 'backfill', 2, true, true, NULL, NULL, '{"type":"site_code","method":"Recovered"}', 1577844000, NULL, 1798874176.832048, 1798874176.832048, NULL, 1, 6, '3808b12681a72d57', 'web-1', NULL, 'failed', '{"code":"error","text":"once"}', 1798874177.1578047, 1798874177.1707432, NULL, NULL, NULL, NULL, NULL, NULL, '{"kind":"schedule","type":"site_code","method":"Recovered","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Recovered","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Recovered.yaml","serialized":false,"writable":true,"fields":{"Command":"Recovered","Schedule":"20200101|20220101|127|0 2 1 1 *"}},"command":{"path":"/sitecore/system/Tasks/Commands/Recovered","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Recovered.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Recovered"}}}', NULL, 1798874176.832048, NULL, NULL, 0.009594, 20598784, NULL, 'Traceback (most recent call last):
  File "/srv/site/site_code.py", line 40, in Recovered
    if schedule.due.year == 2020: raise TasktreeError("once")
                                  ^^^^^^^^^^^^^^^^^^^^^^^^^^^
tasktree.errors.TasktreeError: once
', NULL);
INSERT INTO public.jobs VALUES (7, 'c1890ec47826', '', 'Recovered', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Recovered', 'master', 'backfill', 2, true, true, NULL, NULL, '{"type":"site_code","method":"Recovered"}', 1609466400, 1577844000, 1798874176.832048, 1798874176.832048, NULL, 1, 7, '3808b12681a72d57', 'web-1', NULL, 'succeeded', NULL, 1798874177.4784725, 1798874177.5038083, NULL, NULL, NULL, NULL, NULL, NULL, '{"kind":"schedule","type":"site_code","method":"Recovered","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Recovered","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Recovered.yaml","serialized":false,"writable":true,"fields":{"Command":"Recovered","Schedule":"20200101|20220101|127|0 2 1 1 *"}},"command":{"path":"/sitecore/system/Tasks/Commands/Recovered","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Recovered.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Recovered"}}}', NULL, 1798874177.172269, NULL, NULL, 0.007993, 20598784, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (8, '34e36639339e', '', 'Orders', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Orders', 'master', 'schedule', 2, true, true, NULL, NULL, '{"retry_delay":0,"type":"site_code","method":"Orders","takes_work":true,"on_arrival":true,"delays_items":true}', 1798874179, NULL, 1798874179.514393, 1798874179.514393, NULL, 1, 8, '3808b12681a72d57', 'web-1', NULL, 'failed', '{"code":"error","text":"5 work items failed: item 1: bad order; item 1: bad order; item 1: bad order"}', 1798874179.8012187, 1798874180.2952008, 6, 6, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0.015674, 20713472, NULL, NULL, NULL);
INSERT INTO public.links VALUES (5, 'Extract', 4, true, true);
INSERT INTO public.logs VALUES (2, 0, 12, '\x6c6f67206f6620646f6e650a');
INSERT INTO public.logs VALUES (3, 0, 260, '\x54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f736974655f636f64652e7079222c206c696e652032382c20696e206661696c202020202020202020202020200a20202020646566206661696c286e616d65293a207261697365205461736b747265654572726f722822c581c3b364c5ba206973206177617922290a20202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a20c581c3b364c5ba20697320617761790a');
INSERT INTO public.logs VALUES (4, 0, 316, '\x54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f736974655f636f64652e7079222c206c696e652033362c20696e2045787472616374202020202020202020202020200a202020206966206e6f74206f732e706174682e657869737473286f732e706174682e6a6f696e28484f4d452c20226d656e6465642229293a207261697365205461736b747265654572726f7228226e6f20726f777322290a2020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a206e6f20726f77730a');
INSERT INTO public.logs VALUES (6, 0, 263, '\x54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f736974655f636f64652e7079222c206c696e652034302c20696e205265636f7665726564202020202020202020202020200a202020206966207363686564756c652e6475652e79656172203d3d20323032303a207261697365205461736b747265654572726f7228226f6e636522290a202020202020202020202020202020202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a206f6e63650a');
INSERT INTO public.logs VALUES (8, 0, 297, '\x576f726b206974656d20312c20617474656d707420313a0a54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f736974655f636f64652e7079222c206c696e652034322c20696e204f7264657273202020202020202020202020200a202020206966206974656d2e7061796c6f6164203d3d2022706f69736f6e223a207261697365205461736b747265654572726f722822626164206f7264657222290a2020202020202020202020202020202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a20626164206f726465720a');
INSERT INTO public.logs VALUES (8, 297, 594, '\x576f726b206974656d20312c20617474656d707420323a0a54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f736974655f636f64652e7079222c206c696e652034322c20696e204f7264657273202020202020202020202020200a202020206966206974656d2e7061796c6f6164203d3d2022706f69736f6e223a207261697365205461736b747265654572726f722822626164206f7264657222290a2020202020202020202020202020202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a20626164206f726465720a');
INSERT INTO public.logs VALUES (8, 594, 891, '\x576f726b206974656d20312c20617474656d707420333a0a54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f736974655f636f64652e7079222c206c696e652034322c20696e204f7264657273202020202020202020202020200a202020206966206974656d2e7061796c6f6164203d3d2022706f69736f6e223a207261697365205461736b747265654572726f722822626164206f7264657222290a2020202020202020202020202020202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a20626164206f726465720a');
INSERT INTO public.logs VALUES (8, 891, 1188, '\x576f726b206974656d20312c20617474656d707420343a0a54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f736974655f636f64652e7079222c206c696e652034322c20696e204f7264657273202020202020202020202020200a202020206966206974656d2e7061796c6f6164203d3d2022706f69736f6e223a207261697365205461736b747265654572726f722822626164206f7264657222290a2020202020202020202020202020202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a20626164206f726465720a');
INSERT INTO public.logs VALUES (8, 1188, 1485, '\x576f726b206974656d20312c20617474656d707420353a0a54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f736974655f636f64652e7079222c206c696e652034322c20696e204f7264657273202020202020202020202020200a202020206966206974656d2e7061796c6f6164203d3d2022706f69736f6e223a207261697365205461736b747265654572726f722822626164206f7264657222290a2020202020202020202020202020202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a20626164206f726465720a');
INSERT INTO public.pools VALUES ('reports', 1);
INSERT INTO public.schedules VALUES ('3735f59c45e6', 'master:/sitecore/system/tasks/schedules/count', 'master:/sitecore/system/tasks/schedules/count', 'Count', 'e2a569dbb89a5e28d5e5d2c2518c61f4', '{"status":"active","schedule":"9000d","zone":"UTC","holidays":null,"on_holiday":"skip"}', NULL, '{"runs":[1,null]}', '{"kind":"schedule","type":"site_code","method":"Count","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Count","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Count.yaml","serialized":false,"writable":true,"fields":{"Command":"Count","Schedule":"9000d"}},"command":{"path":"/sitecore/system/Tasks/Commands/Count","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Count.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Count"}}}', NULL, 'e7606c70185d20e8', 'e851b3ae7a503d07e9b4d458');
INSERT INTO public.schedules VALUES ('4de1ad11da2c', 'master:/sitecore/system/tasks/schedules/extract', 'master:/sitecore/system/tasks/schedules/extract', 'Extract', 'f4d0683908ac282426b92c8c629f22f2', '{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}', NULL, NULL, '{"kind":"schedule","type":"site_code","method":"Extract","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Extract","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Extract.yaml","serialized":false,"writable":true,"fields":{"Command":"Extract"}},"command":{"path":"/sitecore/system/Tasks/Commands/Extract","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Extract.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Extract"}}}', NULL, 'c06083c8556cec57', '9dfebd017cece5f005d5cd75');
INSERT INTO public.schedules VALUES ('fd37edcea64f', 'master:/sitecore/system/tasks/schedules/load', 'master:/sitecore/system/tasks/schedules/load', 'Load', '1df7d840a3853218bddeb2c7036a30ba', '{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}', NULL, NULL, '{"kind":"schedule","type":"site_code","method":"Load","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Load","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Load.yaml","serialized":false,"writable":true,"fields":{"Command":"Load","After":"Extract"}},"command":{"path":"/sitecore/system/Tasks/Commands/Load","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Load.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Load"}}}', NULL, 'fd3887e53151a3a0', '2fa3bc5a7ee586388e7a06b0');
INSERT INTO public.schedules VALUES ('34e36639339e', 'master:/sitecore/system/tasks/schedules/orders', 'master:/sitecore/system/tasks/schedules/orders', 'Orders', '46b306e12f611d4db9c58d9aa6a0ddc3', '{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}', NULL, NULL, '{"kind":"consumer","type":"site_code","method":"Orders","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Orders","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Orders.yaml","serialized":false,"writable":true,"fields":{"Command":"Orders","Schedule":"on arrival","Work item type":"order","Retry delay":"0s"}},"command":{"path":"/sitecore/system/Tasks/Commands/Orders","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Orders.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Orders"}},"work":"order"}', NULL, '9f13ccda9f4258f9', '2cf46cb86ec183ff88027765');
INSERT INTO public.schedules VALUES ('c1890ec47826', 'master:/sitecore/system/tasks/schedules/recovered', 'master:/sitecore/system/tasks/schedules/recovered', 'Recovered', 'd77f35488ec87a8ee5add8535ba63bb8', '{"status":"active","schedule":"20200101|20220101|127|0 2 1 1 *","zone":"UTC","holidays":null,"on_holiday":"skip"}', NULL, NULL, '{"kind":"schedule","type":"site_code","method":"Recovered","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Recovered","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Recovered.yaml","serialized":false,"writable":true,"fields":{"Command":"Recovered","Schedule":"20200101|20220101|127|0 2 1 1 *"}},"command":{"path":"/sitecore/system/Tasks/Commands/Recovered","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Recovered.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Recovered"}}}', NULL, 'e1d1279d28c6c1f1', '7103a793f8a7e0ba10ab0e57');
INSERT INTO public.schedules VALUES ('c96760b9e5ea', 'master:/sitecore/system/tasks/schedules/off', 'master:/sitecore/system/tasks/schedules/off', 'Off', 'ba04c706b45f0bea30ddab8d5aed3fe1', '{"status":"disabled","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}', NULL, NULL, '{"kind":"schedule","type":"site_code","method":"record","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Off","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Off.yaml","serialized":false,"writable":true,"fields":{"Command":"Record","Schedule":"0 0 29 2 *"}},"command":{"path":"/sitecore/system/Tasks/Commands/Record","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Record.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"record"}}}', NULL, '9afc033fe1ddcacf', NULL);
INSERT INTO public.switches VALUES ('c96760b9e5ea', false, 1798874179.069216, 1, NULL, false);
INSERT INTO public.tasktree_format VALUES ('0002');
INSERT INTO public.work_items VALUES (1, 'order', NULL, 'set_aside', 1798874179.470185, NULL, 5, NULL, '8.1', 'bad order', '"poison"', false);
INSERT INTO public.work_items VALUES (3, 'order', NULL, 'waiting', 1798874181.681375, NULL, 0, NULL, NULL, NULL, '1', NULL);
INSERT INTO public.work_items VALUES (4, 'order', 'two', 'waiting', 1798874181.705584, NULL, 0, NULL, NULL, NULL, '2', NULL);
INSERT INTO public.work_items VALUES (5, 'order', NULL, 'delayed', 1798874181.738187, 4070908800, 0, NULL, NULL, NULL, '3', NULL);
SELECT pg_catalog.setval('public.audit_id_seq', 3, true);
SELECT pg_catalog.setval('public.changes_id_seq', 7, true);
SELECT pg_catalog.setval('public.outbox_id_seq', 1, false);
SELECT pg_catalog.setval('public.work_items_id_seq', 5, true);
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
ALTER TABLE ONLY public.features
    ADD CONSTRAINT features_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.links
    ADD CONSTRAINT links_pkey PRIMARY KEY (job, name, upstream);
ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (job, start);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pools
    ADD CONSTRAINT pools_pkey PRIMARY KEY (name);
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
CREATE INDEX history_by_outcome ON public.jobs USING btree (outcome, ordinal) WHERE (outcome <> 'succeeded'::text);
CREATE INDEX history_by_series ON public.jobs USING btree (series, ordinal) WHERE (ordinal IS NOT NULL);
CREATE INDEX history_in_order ON public.jobs USING btree (ordinal) WHERE ((ordinal IS NOT NULL) AND (stage IS NULL));
CREATE INDEX history_of_long_jobs ON public.jobs USING btree (ended) WHERE ((ordinal IS NOT NULL) AND ((ended - started) >= (1)::double precision));
CREATE INDEX ix_agents_stopped ON public.agents USING btree (stopped);
CREATE INDEX ix_changes_series ON public.changes USING btree (series);
CREATE INDEX ix_links_upstream ON public.links USING btree (upstream);
CREATE INDEX ix_schedules_digest ON public.schedules USING btree (digest);
CREATE INDEX ix_schedules_place ON public.schedules USING btree (place);
CREATE INDEX jobs_by_mutex ON public.jobs USING btree (mutex, stage, sync, pinned, priority DESC, ready_at, id) WHERE ((stage >= 2) AND (mutex IS NOT NULL));
CREATE INDEX jobs_by_pool ON public.jobs USING btree (pool, stage, sync, pinned, priority DESC, ready_at, id) WHERE ((stage >= 2) AND (pool IS NOT NULL));
CREATE INDEX jobs_by_series ON public.jobs USING btree (series, slot, stage, priority DESC, id) WHERE (stage IS NOT NULL);
CREATE INDEX jobs_by_server ON public.jobs USING btree (pinned) WHERE ((stage IS NOT NULL) AND (pinned IS NOT NULL));
CREATE INDEX jobs_by_time ON public.jobs USING btree (ready_at, priority DESC, id) WHERE (stage = 0);
CREATE INDEX jobs_by_turn ON public.jobs USING btree (stage, sync, priority DESC, ready_at, id) WHERE (stage >= 3);
CREATE INDEX outbox_by_turn ON public.outbox USING btree (kind, id);
CREATE INDEX work_by_job ON public.work_items USING btree (job) WHERE (job IS NOT NULL);
CREATE INDEX work_by_key ON public.work_items USING btree (type, key) WHERE (key IS NOT NULL);
CREATE INDEX work_by_time ON public.work_items USING btree (type, deliver_at, id) WHERE (state = 'delayed'::text);
CREATE INDEX work_by_turn ON public.work_items USING btree (type, state, id);
INSERT INTO public.procrastinate_workers (id, last_heartbeat) OVERRIDING SYSTEM VALUE VALUES (2, '2027-01-02 07:16:20.302785+00');
INSERT INTO public.procrastinate_workers (id, last_heartbeat) OVERRIDING SYSTEM VALUE VALUES (1, '2027-01-02 07:16:20.302669+00');
INSERT INTO public.procrastinate_jobs (id, queue_name, task_name, priority, lock, queueing_lock, args, status, scheduled_at, attempts, abort_requested, worker_id) VALUES (8, 'tasktree-any-async', 'tasktree.job', 2, NULL, NULL, '{"job": 9}', 'doing', NULL, 0, false, 1);
INSERT INTO public.procrastinate_jobs (id, queue_name, task_name, priority, lock, queueing_lock, args, status, scheduled_at, attempts, abort_requested, worker_id) VALUES (9, 'tasktree-any-async', 'tasktree.job', 2, NULL, NULL, '{"job": 11}', 'todo', NULL, 0, false, NULL);
SELECT pg_catalog.setval('public.procrastinate_jobs_id_seq', 9, true);
SELECT pg_catalog.setval('public.procrastinate_workers_id_seq', 2, true);
