BEGIN TRANSACTION;
CREATE TABLE agents (
	id TEXT NOT NULL, 
	server TEXT NOT NULL, 
	pid INTEGER NOT NULL, 
	boot TEXT NOT NULL, 
	role TEXT NOT NULL, 
	plans BOOLEAN NOT NULL, 
	workers INTEGER NOT NULL, 
	started DOUBLE NOT NULL, 
	seen DOUBLE NOT NULL, 
	stopped DOUBLE, 
	lease DOUBLE NOT NULL, 
	tree TEXT, 
	leads BOOLEAN, 
	PRIMARY KEY (id)
);
INSERT INTO "agents" VALUES('359f05db87683a09','web-1',9151,'an earlier boot','service',1,8,1.79879348973380541803e+09,1.79879349585956263548e+09,NULL,20.0,NULL,NULL);
CREATE TABLE alarms (
	series TEXT NOT NULL, 
	slot TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	PRIMARY KEY (series, slot, kind)
);
CREATE TABLE audit (
	id INTEGER NOT NULL, 
	at DOUBLE NOT NULL, 
	who TEXT NOT NULL, 
	action TEXT NOT NULL, 
	target TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES(1,1.79879349594025325772e+09,'operator','disable','/sitecore/system/Tasks/Schedules/Off');
INSERT INTO "audit" VALUES(2,1.79879349621645951273e+09,'operator','run','/sitecore/system/Tasks/Schedules/Orders');
INSERT INTO "audit" VALUES(3,1.79879349623269462581e+09,'operator','run','/sitecore/system/Tasks/Schedules/Count');
CREATE TABLE changes (
	id INTEGER NOT NULL, 
	series TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	standing TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "changes" VALUES(1,'86db0734af68',1.79879348985249662394e+09,'{"status":"active","schedule":"9000d","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(2,'773470beff31',1.79879348985249662394e+09,'{"status":"active","schedule":"9000d","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(3,'a5d7e40cd8a7',1.79879348985249662394e+09,'{"status":"active","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(4,'846e0a41930d',1.79879348985249662394e+09,'{"status":"active","schedule":"9000d","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(5,'a5d7e40cd8a7',1798793495.94947,'{"status":"disabled","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}');
CREATE TABLE counters (
	name TEXT NOT NULL, 
	value BIGINT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "counters" VALUES('job',17);
INSERT INTO "counters" VALUES('ordinal',9);
INSERT INTO "counters" VALUES('pruned',1798793490);
INSERT INTO "counters" VALUES('switch',1);
CREATE TABLE cursors (
	series TEXT NOT NULL, 
	cursor TEXT NOT NULL, 
	stretches TEXT, 
	PRIMARY KEY (series)
);
INSERT INTO "cursors" VALUES('86db0734af68','{"last_run":1798793489,"done":1798793489,"seen":1798793489,"rule":-3836444292}',NULL);
INSERT INTO "cursors" VALUES('773470beff31','{"done":1798793489,"seen":1798793489,"rule":-3836444292}','{"": [7, "no work items were waiting"]}');
INSERT INTO "cursors" VALUES('a5d7e40cd8a7','{"done":1798793489,"seen":1798793489,"rule":3007878384,"disabled":true}',NULL);
INSERT INTO "cursors" VALUES('846e0a41930d','{"last_run":1798793489,"done":1798793489,"seen":1798793489,"rule":-3836444292}',NULL);
CREATE TABLE drains (
	server TEXT NOT NULL, 
	PRIMARY KEY (server)
);
CREATE TABLE errands (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	kind TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	not_before DOUBLE, 
	attempts INTEGER NOT NULL, 
	agent TEXT, 
	payload TEXT NOT NULL
);
CREATE TABLE features (
	name TEXT NOT NULL, 
	activated DOUBLE NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE jobs (
	id INTEGER NOT NULL, 
	series TEXT NOT NULL, 
	slot TEXT NOT NULL, 
	name TEXT NOT NULL, 
	category TEXT NOT NULL, 
	site TEXT, 
	schedule TEXT, 
	"database" TEXT, 
	source TEXT NOT NULL, 
	priority INTEGER NOT NULL, 
	sync BOOLEAN NOT NULL, 
	serial BOOLEAN NOT NULL, 
	mutex TEXT, 
	pinned TEXT, 
	policy TEXT NOT NULL, 
	due BIGINT, 
	previous BIGINT, 
	created DOUBLE NOT NULL, 
	ready_at DOUBLE NOT NULL, 
	stage INTEGER, 
	attempt INTEGER NOT NULL, 
	ordinal BIGINT, 
	agent TEXT, 
	server TEXT, 
	cancel BOOLEAN, 
	outcome TEXT, 
	reason TEXT, 
	started DOUBLE, 
	ended DOUBLE, 
	processed BIGINT, 
	total BIGINT, 
	skips BIGINT, 
	last_due BIGINT, 
	messages TEXT, 
	result TEXT, 
	spec TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "jobs" VALUES(1,'job:done','','done','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{}',NULL,NULL,1.79879348916231060029e+09,1.79879348916231060029e+09,NULL,1,3,'359f05db87683a09','web-1',NULL,'succeeded',NULL,1.79879348974930930137e+09,1.79879349015980315208e+09,NULL,NULL,NULL,NULL,NULL,'{"name":"done"}','{"type":"site_code","method":"job","arguments":["done"],"properties":{}}');
INSERT INTO "jobs" VALUES(2,'job:broken','','broken','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{}',NULL,NULL,1.79879348917174100878e+09,1.79879348917174100878e+09,NULL,1,4,'359f05db87683a09','web-1',NULL,'failed','Łódź is away',1.79879348975026464455e+09,1.79879349018461060522e+09,NULL,NULL,NULL,NULL,NULL,NULL,'{"type":"site_code","method":"fail","arguments":["broken"],"properties":{}}');
INSERT INTO "jobs" VALUES(3,'job:slow','','slow','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{"timeout":0.5}',NULL,NULL,1.7987934891727080345e+09,1.7987934891727080345e+09,NULL,1,9,'359f05db87683a09','web-1',NULL,'timed_out','it ran longer than its timeout of 0.5 s',1.79879348976010727876e+09,1.79879349526727890969e+09,NULL,NULL,NULL,NULL,NULL,NULL,'{"type":"site_code","method":"sleep","arguments":["slow"],"properties":{}}');
INSERT INTO "jobs" VALUES(4,'job:crashes','','crashes','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{}',NULL,NULL,1.79879348917351531986e+09,1.79879348917351531986e+09,NULL,1,6,'359f05db87683a09','web-1',NULL,'failed','its worker exited with code 3',1.79879348976084327696e+09,1.79879349019712567333e+09,NULL,NULL,NULL,NULL,NULL,NULL,'{"type":"site_code","method":"crash","arguments":["crashes"],"properties":{}}');
INSERT INTO "jobs" VALUES(5,'job:cancelled','','cancelled','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{}',NULL,NULL,1.79879348917434239382e+09,4102444800.0,NULL,1,1,NULL,NULL,NULL,'cancelled','cancelled by a program',NULL,1.79879348917502522465e+09,NULL,NULL,NULL,NULL,NULL,NULL,'{"type":"site_code","method":"job","arguments":["cancelled"],"properties":{}}');
INSERT INTO "jobs" VALUES(6,'job:retried','','retried','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{"retries":1,"retry_delay":4}',NULL,NULL,1.79879348917728734019e+09,1.79879349414951324463e+09,NULL,2,8,'359f05db87683a09','web-1',NULL,'succeeded',NULL,1.79879349415736389163e+09,1.79879349415856933588e+09,NULL,NULL,NULL,NULL,NULL,NULL,'{"type":"site_code","method":"fail_once","arguments":["retried"],"properties":{}}');
INSERT INTO "jobs" VALUES(7,'773470beff31','','Idle','schedule',NULL,'/sitecore/system/Tasks/Schedules/Idle','master','schedule',2,1,1,NULL,NULL,'{}',1798793489,NULL,1798793489.9252,0.0,NULL,0,2,NULL,NULL,NULL,'skipped','no work items were waiting',NULL,1798793489.9252,NULL,NULL,1,1798793489,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(8,'86db0734af68','','Count','schedule',NULL,'/sitecore/system/Tasks/Schedules/Count','master','schedule',2,1,1,NULL,NULL,'{}',1798793489,NULL,1798793489.9252,1798793489.0,NULL,1,5,'359f05db87683a09','web-1',NULL,'succeeded',NULL,1.79879349007626938815e+09,1.79879349022111701969e+09,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(9,'846e0a41930d','','Orders','schedule',NULL,'/sitecore/system/Tasks/Schedules/Orders','master','schedule',2,1,1,NULL,NULL,'{}',1798793489,NULL,1798793489.9252,1798793489.0,NULL,1,7,'359f05db87683a09','web-1',NULL,'failed','1 work item failed: item 1: bad order',1.7987934902253434658e+09,1.79879349052566957474e+09,1,1,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(10,'job:running','','running','job',NULL,NULL,NULL,'api',2,0,1,'m',NULL,'{}',NULL,NULL,1.79879349609205126765e+09,1.79879349609205126765e+09,4,1,NULL,'359f05db87683a09','web-1',NULL,NULL,NULL,1.7987934960968601704e+09,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"type":"site_code","method":"sleep","arguments":["running"],"properties":{}}');
INSERT INTO "jobs" VALUES(11,'job:waits to retry','','waits to retry','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{"retries":1,"retry_delay":3}',NULL,NULL,1.79879349611744594576e+09,1.7987934991543989182e+09,0,2,NULL,NULL,NULL,NULL,NULL,'attempt 1 failed: not yet',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"type":"site_code","method":"fail_once","arguments":["waits to retry"],"properties":{}}');
INSERT INTO "jobs" VALUES(12,'job:first','','first','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{}',NULL,NULL,1.79879349619682383535e+09,1.79879349619682383535e+09,2,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"type":"site_code","method":"job","arguments":["first"],"properties":{}}');
INSERT INTO "jobs" VALUES(13,'job:first','','first','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{}',NULL,NULL,1.79879349619881629945e+09,1.79879349619881629945e+09,1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"type":"site_code","method":"job","arguments":["first"],"properties":{}}');
INSERT INTO "jobs" VALUES(14,'job:behind the mutex','','behind the mutex','job',NULL,NULL,NULL,'api',2,0,1,'m',NULL,'{}',NULL,NULL,1.79879349619979858393e+09,1.79879349619979858393e+09,1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"type":"site_code","method":"job","arguments":["behind the mutex"],"properties":{}}');
INSERT INTO "jobs" VALUES(15,'job:later','','later','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{}',NULL,NULL,1.79879349620091938972e+09,4102444800.0,0,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"type":"site_code","method":"job","arguments":["later"],"properties":{}}');
INSERT INTO "jobs" VALUES(16,'846e0a41930d','','Orders','schedule',NULL,'/sitecore/system/Tasks/Schedules/Orders','master','manual',2,1,1,NULL,NULL,'{}',NULL,1798793489,1.79879349621645951273e+09,1.79879349621645951273e+09,2,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"type":"site_code","method":"Orders","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Orders","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Orders.yaml","serialized":false,"writable":true,"fields":{"Command":"Orders","Schedule":"9000d","Work item type":"order"}},"command":{"path":"/sitecore/system/Tasks/Commands/Orders","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Orders.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Orders"}},"properties":{},"work":"order"}');
INSERT INTO "jobs" VALUES(17,'86db0734af68','','Count','schedule',NULL,'/sitecore/system/Tasks/Schedules/Count','master','manual',2,1,1,NULL,NULL,'{}',NULL,1798793489,1.79879349623269462581e+09,1.79879349623269462581e+09,2,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"type":"site_code","method":"Count","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Count","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Count.yaml","serialized":false,"writable":true,"fields":{"Command":"Count","Schedule":"9000d"}},"command":{"path":"/sitecore/system/Tasks/Commands/Count","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Count.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Count"}},"properties":{}}');
CREATE TABLE logs (
	job BIGINT NOT NULL, 
	start BIGINT NOT NULL, 
	stop BIGINT NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (job, start)
);
INSERT INTO "logs" VALUES(6,0,263,X'54726163656261636B20286D6F737420726563656E742063616C6C206C617374293A0A202046696C6520222F7372762F736974652F782F736974655F636F64652E7079222C206C696E652032392C20696E206661696C5F6F6E63650A2020202069662063757272656E745F6A6F6228292E617474656D7074203D3D20313A207261697365205461736B747265654572726F7228226E6F742079657422290A20202020202020202020202020202020202020202020202020202020202020202020205E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E0A7461736B747265652E6572726F72732E5461736B747265654572726F723A206E6F74207965740A');
INSERT INTO "logs" VALUES(6,263,291,X'5B617474656D70742031206661696C65643A206E6F74207965745D0A');
INSERT INTO "logs" VALUES(1,0,12,X'6C6F67206F6620646F6E650A');
INSERT INTO "logs" VALUES(2,0,249,X'54726163656261636B20286D6F737420726563656E742063616C6C206C617374293A0A202046696C6520222F7372762F736974652F782F736974655F636F64652E7079222C206C696E652032372C20696E206661696C0A20202020646566206661696C286E616D65293A207261697365205461736B747265654572726F722822C581C3B364C5BA206973206177617922290A20202020202020202020202020202020202020205E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E0A7461736B747265652E6572726F72732E5461736B747265654572726F723A20C581C3B364C5BA20697320617761790A');
INSERT INTO "logs" VALUES(9,0,368,X'576F726B206974656D20312C20617474656D707420313A0A54726163656261636B20286D6F737420726563656E742063616C6C206C617374293A0A202046696C6520222F7372762F736974652F782F736974655F636F64652E7079222C206C696E652034302C20696E204F72646572730A202020206966206974656D2E7061796C6F6164203D3D2022706F69736F6E2220616E64206974656D2E617474656D7074203D3D20313A207261697365205461736B747265654572726F722822626164206F7264657222290A202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020205E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E0A7461736B747265652E6572726F72732E5461736B747265654572726F723A20626164206F726465720A3120776F726B206974656D206661696C65643A206974656D20313A20626164206F726465720A');
INSERT INTO "logs" VALUES(11,0,263,X'54726163656261636B20286D6F737420726563656E742063616C6C206C617374293A0A202046696C6520222F7372762F736974652F782F736974655F636F64652E7079222C206C696E652032392C20696E206661696C5F6F6E63650A2020202069662063757272656E745F6A6F6228292E617474656D7074203D3D20313A207261697365205461736B747265654572726F7228226E6F742079657422290A20202020202020202020202020202020202020202020202020202020202020202020205E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E0A7461736B747265652E6572726F72732E5461736B747265654572726F723A206E6F74207965740A');
INSERT INTO "logs" VALUES(11,263,291,X'5B617474656D70742031206661696C65643A206E6F74207965745D0A');
CREATE TABLE schedules (
	series TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	place TEXT NOT NULL, 
	name TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	standing TEXT, 
	removed DOUBLE, 
	properties TEXT, 
	spec TEXT, 
	PRIMARY KEY (series), 
	UNIQUE ("key")
);
INSERT INTO "schedules" VALUES('86db0734af68','master:/sitecore/system/tasks/schedules/count','master:/sitecore/system/tasks/schedules/count','Count','e2a569dbb89a5e28d5e5d2c2518c61f4','{"status":"active","schedule":"9000d","zone":"UTC","holidays":null,"on_holiday":"skip"}',NULL,'{"runs":[1,null]}','{"type":"site_code","method":"Count","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Count","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Count.yaml","serialized":false,"writable":true,"fields":{"Command":"Count","Schedule":"9000d"}},"command":{"path":"/sitecore/system/Tasks/Commands/Count","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Count.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Count"}},"properties":{}}');
INSERT INTO "schedules" VALUES('773470beff31','master:/sitecore/system/tasks/schedules/idle','master:/sitecore/system/tasks/schedules/idle','Idle','25e88c20f9bec7a1152111b9b2623d88','{"status":"active","schedule":"9000d","zone":"UTC","holidays":null,"on_holiday":"skip"}',NULL,NULL,'{"type":"site_code","method":"Orders","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Idle","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Idle.yaml","serialized":false,"writable":true,"fields":{"Command":"Orders","Schedule":"9000d","Work item type":"none"}},"command":{"path":"/sitecore/system/Tasks/Commands/Orders","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Orders.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Orders"}},"properties":{},"work":"none"}');
INSERT INTO "schedules" VALUES('a5d7e40cd8a7','master:/sitecore/system/tasks/schedules/off','master:/sitecore/system/tasks/schedules/off','Off','ba04c706b45f0bea30ddab8d5aed3fe1','{"status":"disabled","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}',NULL,NULL,'{"type":"site_code","method":"record","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Off","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Off.yaml","serialized":false,"writable":true,"fields":{"Command":"Record","Schedule":"0 0 29 2 *"}},"command":{"path":"/sitecore/system/Tasks/Commands/Record","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Record.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"record"}},"properties":{}}');
INSERT INTO "schedules" VALUES('846e0a41930d','master:/sitecore/system/tasks/schedules/orders','master:/sitecore/system/tasks/schedules/orders','Orders','0f428f35af8c706d47753e220b79262a','{"status":"active","schedule":"9000d","zone":"UTC","holidays":null,"on_holiday":"skip"}',NULL,NULL,'{"type":"site_code","method":"Orders","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Orders","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Orders.yaml","serialized":false,"writable":true,"fields":{"Command":"Orders","Schedule":"9000d","Work item type":"order"}},"command":{"path":"/sitecore/system/Tasks/Commands/Orders","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Orders.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Orders"}},"properties":{},"work":"order"}');
CREATE TABLE switches (
	target TEXT NOT NULL, 
	enabled BOOLEAN NOT NULL, 
	at DOUBLE NOT NULL, 
	revision BIGINT NOT NULL, 
	PRIMARY KEY (target)
);
INSERT INTO "switches" VALUES('a5d7e40cd8a7',0,1.79879349594025325772e+09,1);
CREATE TABLE tasktree_format (version_num VARCHAR(32) NOT NULL PRIMARY KEY);
INSERT INTO "tasktree_format" VALUES('0001');
CREATE TABLE work_items (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	type TEXT NOT NULL, 
	"key" TEXT, 
	state TEXT NOT NULL, 
	added DOUBLE NOT NULL, 
	deliver_at DOUBLE, 
	attempts INTEGER NOT NULL, 
	job BIGINT, 
	tried TEXT, 
	error TEXT, 
	payload TEXT NOT NULL
);
INSERT INTO "work_items" VALUES(1,'order',NULL,'waiting',1.79879348916084527967e+09,NULL,1,NULL,'9.1','bad order','"poison"');
INSERT INTO "work_items" VALUES(2,'order',NULL,'waiting',1.7987934962018396855e+09,NULL,0,NULL,NULL,NULL,'1');
INSERT INTO "work_items" VALUES(3,'order',NULL,'waiting',1.7987934962018396855e+09,NULL,0,NULL,NULL,NULL,'2');
INSERT INTO "work_items" VALUES(4,'order',NULL,'waiting',1.7987934962018396855e+09,NULL,0,NULL,NULL,NULL,'3');
CREATE INDEX ix_schedules_digest ON schedules (digest);
CREATE INDEX ix_schedules_place ON schedules (place);
CREATE INDEX ix_changes_series ON changes (series);
CREATE INDEX history_by_series ON jobs (series, ordinal) WHERE ordinal IS NOT NULL;
CREATE INDEX jobs_by_lane ON jobs (series, slot, stage, priority DESC, id) WHERE stage IS NOT NULL;
CREATE INDEX jobs_by_mutex ON jobs (mutex, stage, priority DESC, ready_at, id) WHERE stage IS NOT NULL AND mutex IS NOT NULL;
CREATE INDEX history_in_order ON jobs (ordinal) WHERE ordinal IS NOT NULL;
CREATE INDEX jobs_by_server ON jobs (pinned) WHERE stage IS NOT NULL AND pinned IS NOT NULL;
CREATE INDEX jobs_by_turn ON jobs (stage, sync, priority DESC, ready_at, id) WHERE stage IS NOT NULL;
CREATE INDEX ix_agents_stopped ON agents (stopped);
CREATE INDEX work_by_turn ON work_items (type, state, id);
CREATE INDEX work_by_key ON work_items (type, "key") WHERE key IS NOT NULL;
CREATE INDEX work_by_job ON work_items (job) WHERE job IS NOT NULL;
CREATE INDEX errands_by_turn ON errands (kind, id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('work_items',4);
INSERT INTO "sqlite_sequence" VALUES('errands',8);
COMMIT;
