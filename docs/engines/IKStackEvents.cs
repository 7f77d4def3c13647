// Unity: put this in a folder named Editor. It reads FILE.events.json beside each model that is imported.
//
// Events call Footfall(string side) and Liftoff(string side) on the object that has the Animator.
using System;
using System.IO;
using System.Linq;
using UnityEditor;
using UnityEngine;

class IKStackEvents : AssetPostprocessor
{
    [Serializable] class Step { public float time; public string type, side, bone; }
    [Serializable] class Take { public string name; public bool loop; public float speed; public Step[] events; }
    [Serializable] class Document { public Take[] takes; }

    void OnPostprocessAnimation(GameObject root, AnimationClip clip)
    {
        var path = assetPath + ".events.json";
        if (!File.Exists(path)) return;
        context.DependsOnSourceAsset(path);
        var take = JsonUtility.FromJson<Document>(File.ReadAllText(path)).takes.FirstOrDefault(each => each.name == clip.name);
        if (take == null) return;

        AnimationUtility.SetAnimationEvents(clip, take.events.Select(step => new AnimationEvent
        {
            time = step.time,
            functionName = step.type == "footfall" ? "Footfall" : "Liftoff",
            stringParameter = step.side,
            messageOptions = SendMessageOptions.DontRequireReceiver,
        }).ToArray());
        var settings = AnimationUtility.GetAnimationClipSettings(clip);
        settings.loopTime |= take.loop;
        AnimationUtility.SetAnimationClipSettings(clip, settings);
    }
}
